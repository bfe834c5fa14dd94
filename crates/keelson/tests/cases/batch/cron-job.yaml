- case: rules
  steps:
    - base: cronjobs
      body:
        metadata: {name: a}
        spec:
          schedule: "@daily"
          jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
    - try-create: [{metadata.name: "${53*a}"}, {metadata.name: a.b}]
    - under: spec
      try-create:
        - schedule: ""
        - schedule: "*/5 1-3,7 ? JAN-mar sun"
        - schedule: "* * * *"
        - schedule: "* * * * * *"
        - schedule: "60 * * * *"
        - schedule: "* * 0 * *"
        - schedule: "* * * * 7"
        - schedule: "5-1 * * * *"
        - schedule: "*/0 * * * *"
        - schedule: "1/2/3 * * * *"
        - schedule: "1,,2 * * * *"
        - schedule: "*-5 * * * *"
        - schedule: "@every 1h30m"
        - schedule: "@every day"
        - schedule: "@reboot"
        - schedule: "TZ=UTC * * * * *"
        - timeZone: Europe/Oslo
        - timeZone: ""
        - timeZone: Local
        - timeZone: europe/oslo
        - timeZone: ../UTC
        - {concurrencyPolicy: Odd, startingDeadlineSeconds: -1, successfulJobsHistoryLimit: -1, failedJobsHistoryLimit: -1}
        - jobTemplate.spec: {manualSelector: true, selector: {}, parallelism: -1}
        - jobTemplate.spec.podFailurePolicy.rules: [{action: Ignore, onPodConditions: [{type: a}]}]
        - jobTemplate.spec.completionMode: Indexed
    - try-update: [{spec.suspend: true}, {spec.schedule: "CRON_TZ=UTC @daily"}, {spec.jobTemplate.spec.completions: 2}]
    - {edit: cronjobs/a/status, body: {status: {active: [{name: a}], lastScheduleTime: "2001-01-01T00:00:00Z"}}, accept: table}
