//! Runs a model's script in a fresh V8 isolate, with every tool call judged by one gate.
