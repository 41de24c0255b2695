// Marks this folder as a llama.cpp checkout. stand_in.py takes the place of the program.
