"""The ready queue, timers and tasks. Internal; knows no game and no socket."""
