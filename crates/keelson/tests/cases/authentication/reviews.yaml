- case: TokenReview
  steps:
    - {post: tokenreviews, body: {}}
    - {post: tokenreviews, body: {spec: {token: wrong}}}
    - {post: tokenreviews, body: {metadata: {namespace: a}, spec: {token: wrong}}}
    - {post: tokenreviews, body: {spec: {token: wrong}}, as: ada}

- case: SelfSubjectReview
  steps:
    - {post: selfsubjectreviews, body: {}}
    - {post: selfsubjectreviews, body: {}, as: [ada, one, two], headers: {Impersonate-Uid: "7", Impersonate-Extra-A%2Fb: c}}
    - {post: selfsubjectreviews, body: {}, as: "system:serviceaccount:$ns:default"}
    - {post: selfsubjectreviews, body: {}, as: "system:anonymous"}
