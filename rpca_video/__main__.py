"""`python -m rpca_video`."""

from rpca_video.cli import main

if __name__ == "__main__":
    main()
