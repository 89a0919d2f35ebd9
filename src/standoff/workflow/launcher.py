"""The command line that starts a `script:` job.

Snakemake runs a preamble before a script's first line, so a script cannot handle a Ctrl-C that arrives during
it. A background command of a shell starts with SIGINT ignored, and the shell forwards Ctrl-C as SIGTERM,
which ends Python silently until the job installs its handlers. The command also quotes the interpreter's
path, which Snakemake does not.
"""

import sys

import snakemake.script

_COMMAND = "trap 'kill $! 2>/dev/null; wait $!' INT TERM; {interpreter:q} {script:q} & wait $!"


class InterruptibleScript(snakemake.script.PythonScript):  # type: ignore[misc, unused-ignore]
    def execute_script(self, fname: str, edit: bool = False) -> None:
        if self.conda_env or self.container_img or self.env_modules:
            super().execute_script(fname, edit)
        else:
            self._execute_cmd(_COMMAND, interpreter=sys.executable, script=fname, is_python_script=True)


def install_launcher() -> None:
    snakemake.script.PythonScript = InterruptibleScript  # type: ignore[misc, unused-ignore]
