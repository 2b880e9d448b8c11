"""One front end for every table: logs, models, policies and allowed actions."""
