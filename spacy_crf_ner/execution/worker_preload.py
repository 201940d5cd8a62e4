"""A worker's first import, which runs the setup that it inherited from its command."""

from .process_setup import run_inherited_setup

run_inherited_setup()
