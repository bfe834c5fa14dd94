- case: creation
  steps:
    - base: jobs
      body:
        metadata: {name: a}
        spec:
          manualSelector: true
          selector: {matchLabels: {app: a}}
          template: &template {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
    - try-create:
        - {spec.manualSelector: ~, spec.selector: ~}
        - {spec.manualSelector: ~, spec.selector: ~, metadata.name: "${64*a}"}
        - {spec.manualSelector: ~, spec.selector: ~, spec.template.metadata.labels: {job-name: b}}
        - spec.manualSelector: ~
        - spec.selector: ~
        - metadata.name: a.b
        - {metadata.name: "${61*a}", spec.completionMode: Indexed, spec.completions: 11}
    - under: spec
      try-create:
        - {parallelism: -1, completions: -1, backoffLimit: -1, activeDeadlineSeconds: -1, ttlSecondsAfterFinished: -1}
        - parallelism: 2
        - template.spec.restartPolicy: ~
        - {completionMode: Odd, podReplacementPolicy: Odd, managedBy: a}
        - managedBy: a.io/${60*b}
        - {backoffLimitPerIndex: 1, maxFailedIndexes: 1, successPolicy.rules: [{succeededCount: 1}]}
        - {completionMode: Indexed, parallelism: 100001}
        - {completionMode: Indexed, completions: 3, backoffLimitPerIndex: 1}
        - {completionMode: Indexed, completions: 3, maxFailedIndexes: 4}
        - {completionMode: Indexed, completions: 100001, parallelism: 10001, backoffLimitPerIndex: 1}
        - {completionMode: Indexed, completions: 100001, backoffLimitPerIndex: 1, maxFailedIndexes: 10001}
        - {completionMode: Indexed, completions: 100001, parallelism: 10001}
        - {completionMode: Indexed, completions: 3, successPolicy: {}}
        - completionMode: Indexed
          completions: 3
          successPolicy.rules: [{}, {succeededCount: 4}, {succeededIndexes: "0-3"}, {succeededIndexes: "1,0"}, {succeededIndexes: "0,2", succeededCount: 3}, {succeededIndexes: ""}]
        - podFailurePolicy.rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]
        - {podFailurePolicy: {}, podReplacementPolicy: TerminatingOrFailed, template.spec.restartPolicy: OnFailure}
        - podFailurePolicy.rules: [{}, {action: FailIndex, onExitCodes: {}}, {action: Odd, onPodConditions: [{type: a b, status: Odd}]}]
        - podFailurePolicy.rules: [{action: Count, onExitCodes: {containerName: b, operator: In, values: [2, 0, 2]}, onPodConditions: [{type: a}]}]
    - under: spec
      try-update:
        - {parallelism: 2, activeDeadlineSeconds: 1, backoffLimit: 1, suspend: true, ttlSecondsAfterFinished: 1}
        - {completions: 2, completionMode: Indexed, managedBy: a.io/b, podFailurePolicy: {}}
        - template.spec.nodeSelector: {a: b}
        - selector: {matchExpressions: [{key: app, operator: Exists}]}
    - {get: jobs/a, accept: table}
    - {get: "jobs?fieldSelector=status.successful=0", pick: items.*.metadata.name}
    - {delete: jobs/a, pick: metadata.finalizers}

- case: a suspended Job that never started can be placed
  steps:
    - {base: jobs, body: {metadata: {name: a}, spec: {suspend: true, completionMode: Indexed, completions: 3, template: *template}}, quiet: true}
    - under: spec
      try-update:
        - {template.spec.nodeSelector: {a: b}, template.spec.tolerations: [{key: a}], template.spec.schedulingGates: [{name: a}]}
        - {template.metadata.annotations.a: b, template.spec.affinity.nodeAffinity: {}}
        - template.spec.containers.0.image: b
        - {completions: 5, parallelism: 5}
        - completions: 5
    - {edit: jobs/a/status, body: {status.startTime: &early "2001-01-01T00:00:00Z"}, quiet: true}
    - try-update: {spec.template.spec.nodeSelector: {a: b}}
    - try-status: [{status.startTime: ~}, {status.startTime: &late "2002-01-01T00:00:00Z"}]
    - under: status
      try-status:
        - completedIndexes: "0,2"
        - completedIndexes: "0-3"
        - failedIndexes: "1"

- case: status
  steps:
    - {base: jobs, body: {metadata: {name: a}, spec: {template: *template}}, quiet: true}
    - {edit: jobs/a/status, body: {status: {startTime: *early, failed: 1, succeeded: 1}}, accept: table, pick: rows}
    - under: status
      try-status:
        - {active: -1, ready: -1, terminating: -1}
        - {failed: 0, succeeded: 0}
        - {active: 1, ready: 2}
        - startTime: ~
        - startTime: *late
        - completionTime: *late
        - completedIndexes: "0"
        - uncountedTerminatedPods: {succeeded: [a, a, ""], failed: [a]}
        - conditions: [&complete {type: Complete, status: "True"}]
        - conditions: [&failed {type: Failed, status: "True"}]
        - conditions: [&met {type: SuccessCriteriaMet, status: "True"}, &target {type: FailureTarget, status: "True"}]
        - {conditions: [*target, *failed], active: 1, terminating: 1, uncountedTerminatedPods: {failed: [a]}}
        - {conditions: [*met, *complete, *target, *failed], completionTime: *late}
        - {conditions: [*met, *complete], completionTime: "2000-01-01T00:00:00Z"}
    - {edit: jobs/a/status, body: {status.conditions: [*met]}, accept: table, pick: rows}
    - {edit: jobs/a/status, body: {status.conditions.1: *complete, status.completionTime: *late}, accept: table, pick: rows}
    - under: status
      try-status:
        - conditions: ~
        - completionTime: "2003-01-01T00:00:00Z"
        - active: 1
