# Snakemake reads this on every run, with or without --profile.
keep-going: true        # one failed job doesn't stop the rest
rerun-incomplete: true
nolock: true            # a campaign uses flock, which is released if the process is killed
scheduler: greedy       # jobs differ only in priority, so the ILP scheduler gains nothing
scheduler-subsample: 500  # bounds the scheduling time with thousands of pending jobs
