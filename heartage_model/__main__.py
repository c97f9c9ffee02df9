"""`python -m heartage_model` is the `heartage` command."""

from heartage_model.app.cli import main

if __name__ == "__main__":
    main()
