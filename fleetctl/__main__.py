"""The entry point: run a command, and turn what went wrong into an exit code."""

import gc
import sys


def main() -> None:
    # What imports allocate lives until exit. Sparing it the collector saves a tenth of a command's time.
    gc.disable()
    import typer

    from fleetctl.app import build
    from fleetctl.exits import Exit, report
    from fleetd.protocol.errors import FleetError

    gc.freeze()
    gc.enable()
    try:
        sys.exit(build().main(prog_name="fleetctl", standalone_mode=False))
    except (FleetError, OSError, typer.TyperException, typer.Abort) as error:
        sys.exit(report(error))
    except SystemExit as stop:
        # Typer answers a closed pipe with exit code 1.
        if isinstance(stop.__context__, BrokenPipeError):
            sys.exit(Exit.DONE)
        raise


if __name__ == "__main__":
    main()
