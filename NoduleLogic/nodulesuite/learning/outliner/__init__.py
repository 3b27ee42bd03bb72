"""Training the outliner, and judging it on patients that it has not seen."""
