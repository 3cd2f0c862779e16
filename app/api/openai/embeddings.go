package openai

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"net/http"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/engine/embed"
)

type embeddingsRequest struct {
	Model      string        `json:"model"`
	Input      inputs        `json:"input"`
	Encoding   string        `json:"encoding_format"`
	Dimensions *wire.Integer `json:"dimensions"`
	Truncate   bool          `json:"truncate"`
}

// inputs is written as a text, the tokens of one, or a list of either.
type inputs []embed.Input

func (in *inputs) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	items := []json.RawMessage{data}
	if rest, isList := bytes.CutPrefix(data, []byte("[")); isList && !startsWithNumber(rest) {
		items = nil // or the first item would be written over data
		if err := json.Unmarshal(data, &items); err != nil {
			return err
		}
	}
	for i, item := range items {
		var one embed.Input
		isText := item[0] == '"' && json.Unmarshal(item, &one.Text) == nil
		isTokens := item[0] == '[' && json.Unmarshal(item, &one.Tokens) == nil
		if !isText && !isTokens {
			return wire.Invalid("input", "Input %d is neither a text nor a list of token ids. Send a text, or a list of texts.", i)
		}
		*in = append(*in, one)
	}
	return nil
}

func startsWithNumber(text []byte) bool {
	return bytes.IndexAny(bytes.TrimSpace(text), "-0123456789") == 0
}

func (r *embeddingsRequest) translate() (engine.EmbedRequest, error) {
	request := engine.EmbedRequest{Model: r.Model, Inputs: r.Input, Truncate: r.Truncate, Client: "embeddings"}
	if r.Encoding != "" && r.Encoding != "float" && r.Encoding != "base64" {
		return request, wire.Invalid("encoding_format", "%.40q is not an encoding_format. Use float or base64.", r.Encoding)
	}
	if r.Dimensions == nil {
		return request, nil
	}
	request.Dimensions = int(*r.Dimensions)
	if request.Dimensions < 1 {
		return request, wire.Invalid("dimensions", "A vector cannot have %d dimensions. Give a positive number, or none.", request.Dimensions)
	}
	return request, nil
}

// embeddingList holds its vectors as lists of numbers, or as bytes, which JSON writes in base64.
type embeddingList[V []float32 | []byte] struct {
	Object string         `json:"object"`
	Data   []embedding[V] `json:"data"`
	Model  string         `json:"model"`
	Usage  struct {
		PromptTokens int `json:"prompt_tokens"`
		TotalTokens  int `json:"total_tokens"`
	} `json:"usage"`
}

type embedding[V []float32 | []byte] struct {
	Object string `json:"object"`
	Index  int    `json:"index"`
	Vector V      `json:"embedding"`
}

// Embeddings answers with a vector for each input, from the embedding model that the request names.
func Embeddings(b wire.Embedder, w http.ResponseWriter, r *http.Request) error {
	var body embeddingsRequest
	if err := wire.ReadJSON(w, r, &body); err != nil {
		return err
	}
	request, err := body.translate()
	if err != nil {
		return err
	}
	if body.Encoding == "base64" {
		return answerEmbeddings(b, w, r, request, littleEndian)
	}
	return answerEmbeddings(b, w, r, request, func(vector []float32) []float32 { return vector })
}

func answerEmbeddings[V []float32 | []byte](b wire.Embedder, w http.ResponseWriter, r *http.Request, request engine.EmbedRequest, encode func([]float32) V) error {
	return wire.Await(w, r, func(ctx context.Context) (embeddingList[V], error) {
		result, err := wire.Embed(ctx, r, b, request)
		list := embeddingList[V]{Object: "list", Model: result.Model}
		list.Usage.PromptTokens = result.PromptTokens
		list.Usage.TotalTokens = result.PromptTokens
		for i, vector := range result.Vectors {
			list.Data = append(list.Data, embedding[V]{Object: "embedding", Index: i, Vector: encode(vector)})
		}
		return list, err
	})
}

func littleEndian(vector []float32) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, vector) // fails only for a type without a fixed size
	return data
}
