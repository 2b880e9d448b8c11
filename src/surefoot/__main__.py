"""`python -m surefoot`."""

from surefoot.cli.main import main

if __name__ == "__main__":
    main(prog_name="surefoot")
