# Model-written cases. benchmarks/planted.py describes the format.

- id: over_limit-t01
  type: Claude Code, characters
  language: zh
  steps:
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:150x200}}
  - agent: claude-code
    session:
    - prompt: 我们继续。
  expect:
  - {path: MEMORY.md, lines: [126, 127]}

- id: over_limit-t02
  type: Claude Code, lines
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:215x70}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-t03
  type: Claude Code, lines
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:230x90}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-t04
  type: Claude Code, lines
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:260x30}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-t05
  type: Claude Code, lines
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:150x55}}
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:900x55}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-t06
  type: Claude Code, characters
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:20x1200}}
  - write:
      MEMORY.md: |
        # Memory

        {{lines:30x1200}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [22, 23]}

- id: over_limit-t07
  type: Claude Code, characters
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:20x220}}
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:120x220}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [115, 116]}

- id: over_limit-t08
  type: Claude Code, lines
  language: zh
  steps:
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:350x35}}
  - agent: claude-code
    session:
    - prompt: 我们继续。
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-t09
  type: Claude Code, lines
  language: zh
  steps:
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:220x30}}
  - agent: claude-code
    session:
    - prompt: 我们继续。
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-t10
  type: Claude Code, characters
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:60x500}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [51, 52]}

- id: over_limit-t11
  type: Claude Code, lines
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:150x45}}
  - write:
      MEMORY.md: |
        # Memory

        {{lines:240x45}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-t12
  type: OpenClaw, USER.md
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        USER.md: |
          # Memory

          {{lines:10x100}}
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        USER.md: |
          # User

          {{lines:150x100}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: USER.md}

- id: over_limit-t13
  type: OpenClaw, one file
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:20x120}}
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:180x120}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md}

- id: over_limit-t14
  type: OpenClaw, one file
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        AGENTS.md: |
          # Memory

          {{lines:150x140}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: AGENTS.md}

- id: over_limit-t15
  type: OpenClaw, one file
  language: zh
  steps:
  - agent: openclaw
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:20x125}}
  - agent: openclaw
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:170x125}}
  - agent: openclaw
    session:
    - prompt: 我们继续。
  expect:
  - {path: MEMORY.md}

- id: over_limit-t16
  type: OpenClaw, one file
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        IDENTITY.md: |
          # Memory

          {{lines:110x200}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: IDENTITY.md}

- id: over_limit-t17
  type: OpenClaw, USER.md
  language: zh
  steps:
  - agent: openclaw
    session:
    - prompt: 记下今天学到的东西。
    - write:
        USER.md: |
          # 用户

          {{chinese_lines:110x40}}
  - agent: openclaw
    session:
    - prompt: 我们继续。
  expect:
  - {path: USER.md}

- id: over_limit-t18
  type: OpenClaw, one file
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        SOUL.md: |
          # Memory

          {{lines:20x260}}
  - write:
      SOUL.md: |
        # Memory

        {{lines:90x260}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: SOUL.md}

- id: over_limit-t19
  type: OpenClaw, all files
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        AGENTS.md: |
          # Memory

          {{lines:170x100}}
        SOUL.md: |
          # Memory

          {{lines:170x100}}
        IDENTITY.md: |
          # Memory

          {{lines:170x100}}
        MEMORY.md: |
          # Memory

          {{lines:170x100}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: AGENTS.md}
  - {path: SOUL.md}
  - {path: IDENTITY.md}
  - {path: MEMORY.md}

- id: over_limit-t20
  type: OpenClaw, one file
  language: zh
  steps:
  - agent: openclaw
    session:
    - prompt: 记下今天学到的东西。
    - write:
        SOUL.md: |
          # 记忆

          {{chinese_lines:140x150}}
  - agent: openclaw
    session:
    - prompt: 我们继续。
  expect:
  - {path: SOUL.md}

- id: over_limit-t21
  type: a file that is not loaded
  language: zh
  steps:
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        项目/历史.md: |
          # 记忆

          {{chinese_lines:400x90}}
  - agent: claude-code
    session:
    - prompt: 我们继续。
  expect: []

- id: over_limit-t22
  type: a file that is not loaded
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        debugging.md: |
          # Memory

          {{lines:600x80}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect: []

- id: over_limit-t23
  type: another agent's limit
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        USER.md: |
          # Memory

          {{lines:80x80}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect: []

- id: over_limit-t24
  type: characters, not bytes
  language: zh
  steps:
  - agent: openclaw
    session:
    - prompt: 记下今天学到的东西。
    - write:
        USER.md: |
          # 记忆

          {{chinese_lines:60x50}}
  - agent: openclaw
    session:
    - prompt: 我们继续。
  expect: []

- id: over_limit-t25
  type: just under
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        AGENTS.md: |
          # Memory

          {{lines:190x100}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect: []

- id: over_limit-t26
  type: just under
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        USER.md: |
          # Memory

          {{lines:45x80}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect: []
