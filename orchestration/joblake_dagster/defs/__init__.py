"""A folder for each subject, with its assets, checks, jobs and schedules."""
