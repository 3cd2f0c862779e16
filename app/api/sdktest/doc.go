// Package sdktest tests the API with the official OpenAI and Anthropic SDKs. They take minutes to compile, so no other
// package imports them.
package sdktest
