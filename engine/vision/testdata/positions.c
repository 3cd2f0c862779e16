// Prints the highest log probabilities that libmtmd and llama.cpp give after a prompt with two pictures, for
// TestPositionsMatchLibmtmd in the package engine.
//
//	cc positions.c -lmtmd -lllama -lggml -lm -o positions
//	positions MMPROJ MODEL FIRST.png SECOND.png
#include <math.h>
#include <mtmd-helper.h>
#include <stdio.h>
#include <stdlib.h>

static int falling(const void *a, const void *b) { return *(const float *)a < *(const float *)b ? 1 : -1; }

int main(int argc, char **argv) {
	if (argc != 5) return 2;
	llama_backend_init();
	struct llama_model *model = llama_model_load_from_file(argv[2], llama_model_default_params());
	struct llama_context_params one = llama_context_default_params();
	struct mtmd_context_params params = mtmd_context_params_default();
	one.n_threads = one.n_threads_batch = params.n_threads = 1;
	params.use_gpu = params.warmup = false;
	struct llama_context *context = model ? llama_init_from_model(model, one) : NULL;
	mtmd_context *mtmd = context ? mtmd_init_from_file(argv[1], model, params) : NULL;
	if (!mtmd) return 1;

	const char *prompt = "<|im_start|>user\n<__media__><__media__>what is it<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n";
	const mtmd_bitmap *pictures[] = {mtmd_helper_bitmap_init_from_file(mtmd, argv[3]), mtmd_helper_bitmap_init_from_file(mtmd, argv[4])};
	mtmd_input_chunks *chunks = mtmd_input_chunks_init();
	llama_pos next;
	if (mtmd_tokenize(mtmd, chunks, &(mtmd_input_text){.text = prompt, .parse_special = true}, pictures, 2) ||
	    mtmd_helper_eval_chunks(mtmd, context, chunks, 0, 0, 512, true, &next))
		return 1;

	float *logits = llama_get_logits_ith(context, -1), sum = 0;
	int count = llama_vocab_n_tokens(llama_model_get_vocab(model));
	qsort(logits, count, sizeof(float), falling);
	for (int i = 0; i < count; i++) sum += expf(logits[i]);
	for (int i = 0; i < 8; i++) printf("%.3f%s", logits[i] - logf(sum), i < 7 ? ", " : "\n");
}
