"""llama.cpp as a fusion engine, through its own test-llama-archs and test-fusion."""
