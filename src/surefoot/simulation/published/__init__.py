"""The methods of Table 1 in Jin and Sidford (2021), one to a file."""
