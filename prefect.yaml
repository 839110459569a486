# Deployments of the example job, for a Prefect server and a process worker of your own.
# docs/deployment.md has the commands. `foldcast serve` needs none of this.
name: foldcast

# Flows take the job file's absolute path, because a worker runs them in a temporary folder.
build:
  - prefect.deployments.steps.run_shell_script:
      id: here
      script: pwd
      stream_output: false

# The worker imports the flows from its own installation of foldcast.
pull: []

definitions:
  job: &job
    name: example-crypto  # as in the job file
    parameters:
      job: "{{ here.stdout }}/examples/crypto/job.yaml"
    work_pool:
      name: foldcast
    # ENQUEUE makes a manual run wait its turn. The flows themselves skip a backlog of scheduled runs.
    concurrency_limit:
      limit: 1
      collision_strategy: ENQUEUE
    tags: [foldcast]

deployments:
  - <<: *job
    entrypoint: foldcast.flows.validate.validate
    schedules:
      - cron: "30 * * * *"
        timezone: UTC

  - <<: *job
    entrypoint: foldcast.flows.retrain.retrain
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC

  - <<: *job
    entrypoint: foldcast.flows.predict.predict
    schedules:
      - cron: "*/15 * * * *"
        timezone: UTC

  - <<: *job
    entrypoint: foldcast.flows.monitor.monitor
    schedules:
      - cron: "50 * * * *"
        timezone: UTC

  - <<: *job
    entrypoint: foldcast.flows.promote.promote

  - <<: *job
    entrypoint: foldcast.flows.rollback.rollback

  - <<: *job
    entrypoint: foldcast.flows.tune.tune

  - <<: *job
    entrypoint: foldcast.flows.compare.compare
