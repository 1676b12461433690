"""One self-contained page over any runs, with each table and plot also as a file for a paper."""
