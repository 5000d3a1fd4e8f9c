"""Where a pipeline's messages come from. Each input is a task that feeds a `BatchSender`."""
