// Package engine runs one language model in-process and answers requests from a bounded queue.
package engine
