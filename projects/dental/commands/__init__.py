"""The subcommands of `dental`: each module has `add_arguments(parser)` and `run(args)`."""
