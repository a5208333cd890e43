"""Set up opmine-tui in ./.venv if need be, then run it.

python3 run.py [ARGUMENTS]          runs opmine-tui
python3 run.py --test [ARGUMENTS]   runs the tests
"""

import hashlib
import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up(extra: str) -> None:
    """Install the checkout, unless this same pyproject.toml has been installed already."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamp = VENV / f"installed{extra}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}. This happens once, and takes some minutes.", file=sys.stderr)
    if not any(PYTHON.parent.glob("pip*")):
        try:
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        except subprocess.CalledProcessError:
            sys.exit("This Python cannot make an environment. Install python3-venv and try again.")
    install = [PYTHON, "-m", "pip", "install", "--editable", f"{ROOT}{extra}"]
    if subprocess.run([str(part) for part in install], stdout=sys.stderr).returncode:
        sys.exit("The installation failed, as pip explains above. Run this again to retry.")
    stamp.write_text(wanted)


def wait_for(command: "list[str]") -> int:
    """Run a command to its end. Ctrl+C reaches it too, and it needs time to save its work."""
    signal.signal(signal.SIGINT, lambda *_: None)  # Unlike SIG_IGN, this is not inherited.
    return subprocess.run(command).returncode


def main(arguments: "list[str]") -> None:
    testing = arguments[:1] == ["--test"]
    set_up("[test]" if testing else "")
    if testing:
        os.chdir(ROOT)
    # The whole suite runs in two processes. More would each load the models again.
    module = (
        ["pytest", *(arguments[1:] or ["-n", "2", "--dist", "loadfile"])]
        if testing
        else ["opmine_tui", *arguments]
    )
    command = [str(PYTHON), "-P", "-m", *module]
    if os.name == "nt":  # Windows cannot replace a process.
        sys.exit(wait_for(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (any Python may be asked to run this file)
        sys.exit("opmine-tui needs Python 3.11 or later.")
    main(sys.argv[1:])
