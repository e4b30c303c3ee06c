"""The commands that cli.py mounts: arguments in, one library call, a result out."""
