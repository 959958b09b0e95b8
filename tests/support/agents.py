"""Stand-ins for agents, and their settings in a made-up home."""
import json


def write_files(folder, files):
    """`files` maps a path to its text, or to a value to save as JSON. A text with a #! line is executable."""
    for name, contents in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(contents if isinstance(contents, str) else json.dumps(contents, indent=1))
        if str(contents).startswith("#!"):
            path.chmod(0o755)


def run_as(escrow, command, script, *flags, code=0, **env):
    """Runs a script under an agent's name. `command` is that name, and any arguments."""
    name, *arguments = command.split()
    write_files(escrow.home, {f"bin/{name}": f"#!/bin/bash\n{script}\n"})
    return escrow("run", "-q", *flags, "--", escrow.home / "bin" / name, *arguments, env=env, code=code)


def filled(value, url, key):
    """`value` with `url` for each @URL in it, and `key` for each @KEY."""
    return json.loads(json.dumps(value).replace("@URL", url).replace("@KEY", key))
