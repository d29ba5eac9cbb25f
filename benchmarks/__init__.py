"""Speed and quality measurements, and the literal implementations that they are set against."""
