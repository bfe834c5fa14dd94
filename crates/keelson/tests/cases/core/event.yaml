- case: the core group
  steps:
    - {base: events, body: {metadata: {name: a}, involvedObject: {kind: Pod, name: p, namespace: $ns}, source: {component: c, host: h}}}
    - try-create:
        - metadata.name: "A:b"
        - involvedObject.namespace: other
        - involvedObject.namespace: ~
        - {type: Odd, count: -1, reason: "${129*a}"}
        - eventTime: &time "2001-01-01T00:00:00.000000Z"
        - {eventTime: *time, reportingComponent: a b, reportingInstance: "${129*a}", action: "${129*a}", reason: "${129*a}", message: "${1025*a}"}
        - {eventTime: *time, reportingComponent: a, reportingInstance: a, action: a, reason: a, involvedObject.namespace: other}
    - try-update: [{count: 2, reason: b}, {involvedObject.namespace: other}]
    - {get: events/a, accept: table}
    - {get: events.events.k8s.io/a}
    - {get: "events?fieldSelector=involvedObject.kind=Pod,involvedObject.name=p,involvedObject.uid=,source=c,type=,reason=", pick: &names items.*.metadata.name}
    - {get: "events?fieldSelector=involvedObject.apiVersion=,involvedObject.fieldPath=,involvedObject.resourceVersion=,reportingComponent=", pick: *names}
    - {get: "events?fieldSelector=regarding.name=p"}
    - {put: events/b, body: {involvedObject: {namespace: $ns}}, quiet: true}

- case: events.k8s.io is stricter
  steps:
    - base: events.events.k8s.io
      body:
        metadata: {name: a}
        eventTime: *time
        regarding: {kind: Pod, name: p, namespace: $ns, fieldPath: "spec.containers{a}"}
        reportingController: a.io/c
        reportingInstance: i
        action: Start
        reason: Started
        note: " started "
        type: Normal
    - try-create:
        - metadata.name: "A:b"
        - eventTime: ~
        - {type: Odd, action: ~, reason: ~, reportingController: ~, reportingInstance: ~}
        - {deprecatedCount: 1, deprecatedSource.host: a, deprecatedFirstTimestamp: "2001-01-01T00:00:00Z", deprecatedLastTimestamp: "2001-01-01T00:00:00Z"}
        - series: {count: 1}
        - regarding.namespace: ~
    - try-update:
        - series: &series {count: 2, lastObservedTime: *time}
        - series: {count: 1}
        - {note: b, reason: b, action: b, type: Warning, regarding.name: b, related.name: b, reportingInstance: b, reportingController: b}
        - {eventTime: "2002-01-01T00:00:00.000000Z", deprecatedCount: 1, deprecatedSource.host: a}
    - {edit: events.events.k8s.io/a, body: {series: *series}, accept: table}
    - {get: events/a}
    - {get: "events.events.k8s.io?fieldSelector=regarding.name=p,reportingController=a.io/c,reason=Started,type=Normal", pick: *names}
    - {get: "events?fieldSelector=source=a.io/c", pick: *names}
    - {get: "events.events.k8s.io?fieldSelector=involvedObject.name=p"}
