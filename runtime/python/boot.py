"""Loads the worker's modules from its arguments, as pairs of name and text: the jail has no files of ours.

The first argument is a template's plan, or empty in a worker that was started for one run.
"""

import sys

# The working folder, which `-c` puts first.
del sys.path[0]
plan, names, texts = sys.argv[1], sys.argv[2::2], sys.argv[3::2]
del sys.argv[1:]
for at, name in enumerate(names):
    sys.modules[name] = module = type(sys)(name)
    exec(compile(texts[at], name, "exec"), vars(module))
if plan:
    sys.modules["template"].fork_on_request(plan)
sys.modules["run"].main()
