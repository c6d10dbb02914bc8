"""Runs the cells of a notebook in order, as one program: run_notebook.py NOTEBOOK [ARGS...]

The cells are files that the explorer has prepared. Of IPython's commands, only `%cd` and `%env` have an
effect. Shell lines, such as `!pip install`, are skipped.
"""

import os
import sys
import types

import fusion_explorer_hooks as hooks


class Shell:
    def run_line_magic(self, name, line):
        if name == "cd":
            os.chdir(os.path.expanduser(line.strip()))
        elif name in ("env", "set_env") and len(line.replace("=", " ", 1).split(None, 1)) == 2:
            variable, value = line.replace("=", " ", 1).split(None, 1)
            os.environ[variable] = value

    def __getattr__(self, name):
        return lambda *args, **kwargs: None


def main():
    del sys.argv[0]
    os.chdir(os.path.dirname(sys.argv[0]))  # as Jupyter does
    sys.path[0] = os.getcwd()
    notebook = sys.modules["__main__"] = types.ModuleType("__main__")
    notebook.get_ipython, notebook.display = Shell, print
    for cell in hooks.settings["files"]:
        with open(cell, "rb") as file:
            exec(compile(file.read(), cell, "exec"), vars(notebook))


if __name__ == "__main__":
    main()
