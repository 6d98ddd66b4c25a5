version: v1
kinds:
  project_note:
    description: Something that the agent learned while it worked on a project
    scope: [team]
    fields:
      topic: {type: string}
      value: {type: string}
      about: {type: string, one_of: [repo_convention, task_episode]}
    slot: [topic]
    write:
      - events: [user_correction, review]
        confidence: 0.95
      - events: [user_statement, tool_result]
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
