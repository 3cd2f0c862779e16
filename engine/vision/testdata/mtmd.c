// The peer of BenchmarkAgainstMtmd: encodes one picture with libmtmd on the CPU for each line on standard input.
//
//	cc mtmd.c -lmtmd -lllama -lggml -o mtmd
//	mtmd MMPROJ MODEL RGBA-FILE SIDE THREADS ROWS-FILE
#include <mtmd.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
	if (argc != 7) return 2;
	llama_backend_init();
	struct llama_model *model = llama_model_load_from_file(argv[2], llama_model_default_params());
	struct mtmd_context_params params = mtmd_context_params_default();
	params.use_gpu = params.warmup = false;
	params.n_threads = atoi(argv[5]);
	mtmd_context *mtmd = model ? mtmd_init_from_file(argv[1], model, params) : NULL;
	FILE *in = fopen(argv[3], "rb"), *out = fopen(argv[6], "wb");
	if (!mtmd || !in || !out) return 1;

	int side = atoi(argv[4]);
	unsigned char *pixels = malloc(3 * side * side + 1);
	for (int i = 0; i < side * side; i++)
		if (fread(pixels + 3 * i, 4, 1, in) != 1) return 1; // the next pixel overwrites the alpha
	const mtmd_bitmap *bitmap = mtmd_bitmap_init(side, side, pixels);
	mtmd_input_chunks *chunks = mtmd_input_chunks_init();
	if (mtmd_tokenize(mtmd, chunks, &(mtmd_input_text){.text = mtmd_default_marker(), .parse_special = true}, &bitmap, 1)) return 1;
	const mtmd_input_chunk *picture = mtmd_input_chunks_get(chunks, 1); // between its two markers

	for (; puts("ready"), fflush(stdout), getchar() != EOF;)
		if (mtmd_encode_chunk(mtmd, picture)) return 1;
	fwrite(mtmd_get_output_embd(mtmd), sizeof(float) * llama_model_n_embd_inp(model), mtmd_input_chunk_get_n_tokens(picture), out);
	return fclose(out);
}
