rules:
  - from: project_note
    to: repo_convention
    when: {about: repo_convention}
  - from: project_note
    to: task_episode
    when: {about: task_episode}
