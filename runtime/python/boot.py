"""Loads the worker's modules from its arguments, as pairs of name and text: the jail has no files of ours."""

import sys

# The working folder, which `-c` puts first.
del sys.path[0]
names, texts = sys.argv[1::2], sys.argv[2::2]
del sys.argv[1:]
for at, name in enumerate(names):
    sys.modules[name] = module = type(sys)(name)
    exec(compile(texts[at], name, "exec"), vars(module))
