"""The operations that the service offers: their fields, and the job that each one makes."""
