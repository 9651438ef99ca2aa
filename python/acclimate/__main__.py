"""`python -m acclimate`, which is how `torchrun` and `accelerate launch` start it."""

from acclimate.cli import main

if __name__ == "__main__":
    main()
