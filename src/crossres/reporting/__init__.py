"""From stored results to tables, figures, one page, and W&B. Nothing here trains."""
