"""The command line as a process of its own."""

import gc


def run() -> None:
    # Collecting while torch is imported, and again at exit, takes a quarter of a short command.
    gc.set_threshold(20_000)
    from gcnlab.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
