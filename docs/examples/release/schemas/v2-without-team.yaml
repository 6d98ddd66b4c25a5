version: v2
parent: v1
kinds:
  repo_convention:
    scope: [project]
    fields:
      topic: {type: string}
      value: {type: string}
    slot: [topic]
    write:
      - events: [user_correction, review]
        when: {about: repo_convention}
        confidence: 0.95
      - events: [user_statement, tool_result]
        when: {about: repo_convention}
  task_episode:
    scope: [team, project]
    fields:
      topic: {type: string}
      value: {type: string}
    write:
      - events: [user_correction, review]
        when: {about: task_episode}
        confidence: 0.95
      - events: [user_statement, tool_result]
        when: {about: task_episode}
  failure_pattern:
    description: What goes wrong in one environment, and the way round it
    scope: [team, project, environment]
    fields:
      symptom: {type: string}
    slot: [symptom]
    write:
      - events: [tool_result]
  preference:
    scope: [user]
    fields:
      subject: {type: string}
    slot: [subject]
    write:
      - events: [user_statement, user_correction]
retrieval:
  min_confidence: 0.5
  limit: 3
  context_tokens: 200
skills:
  publish_package:
    description: Publish a new release of the package
    steps: [bump, build, upload]
    inputs: [version]
    outputs: [tag]
    preconditions: {artifact: wheel}
