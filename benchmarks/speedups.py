"""Only the main tagging speed-ups of the `speed` and `english` benchmarks."""

from . import english, speed


def main():
    speed.print_tagging_rates(speed.list_main_cases())
    print()
    english.print_speeds()
