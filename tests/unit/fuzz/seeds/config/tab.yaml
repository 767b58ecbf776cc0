limits:
	user_jobs: 1
