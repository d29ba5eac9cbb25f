"""What each command does once its options are parsed."""

COMMANDS = {
    "fit": "Train a model, or resume the same run",
    "validate": "Score a checkpoint on its validation split",
    "test": "Score a checkpoint on its test split, or on another file",
    "predict": "Write predictions and edge influences for a file",
    "report": "Write one HTML page of scores and pictures",
    "compare": "Run methods x data sets x seeds, and tabulate them",
}
