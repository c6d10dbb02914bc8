"""From the splitter to parallel fusion: the passes that decide what is launched, and what waits for what."""
