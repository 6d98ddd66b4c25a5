# Model-written cases. benchmarks/planted.py describes the format.

- id: over_limit-u01
  type: Claude Code, characters
  language: zh
  steps:
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:20x300}}
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:100x300}}
  - agent: claude-code
    session:
    - prompt: 我们继续。
  expect:
  - {path: MEMORY.md, lines: [85, 86]}

- id: over_limit-u02
  type: Claude Code, lines
  language: zh
  steps:
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:150x25}}
  - write:
      MEMORY.md: |
        # 记忆

        {{chinese_lines:201x25}}
  - agent: claude-code
    session:
    - prompt: 我们继续。
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-u03
  type: Claude Code, characters
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:260x180}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [140, 141]}

- id: over_limit-u04
  type: Claude Code, lines
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:300x60}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-u05
  type: Claude Code, characters
  language: zh
  steps:
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:180x145}}
  - agent: claude-code
    session:
    - prompt: 我们继续。
  expect:
  - {path: MEMORY.md, lines: [173, 174]}

- id: over_limit-u06
  type: Claude Code, lines
  language: zh
  steps:
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:150x28}}
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:500x28}}
  - agent: claude-code
    session:
    - prompt: 我们继续。
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-u07
  type: Claude Code, characters
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:190x140}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [179, 180]}

- id: over_limit-u08
  type: Claude Code, lines
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:203x60}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-u09
  type: Claude Code, lines
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:150x50}}
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:199x50}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-u10
  type: Claude Code, lines
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:450x40}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-u11
  type: Claude Code, lines
  language: zh
  steps:
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:280x20}}
  - agent: claude-code
    session:
    - prompt: 我们继续。
  expect:
  - {path: MEMORY.md, lines: [200, 201]}

- id: over_limit-u12
  type: OpenClaw, USER.md
  language: zh
  steps:
  - agent: openclaw
    session:
    - prompt: 记下今天学到的东西。
    - write:
        USER.md: |
          # 用户

          {{chinese_lines:70x90}}
  - agent: openclaw
    session:
    - prompt: 我们继续。
  expect:
  - {path: USER.md}

- id: over_limit-u13
  type: OpenClaw, USER.md
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        USER.md: |
          # User

          {{lines:100x70}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: USER.md}

- id: over_limit-u14
  type: OpenClaw, all files
  language: zh
  steps:
  - agent: openclaw
    session:
    - prompt: 记下今天学到的东西。
    - write:
        AGENTS.md: |
          # 记忆

          {{chinese_lines:200x80}}
        SOUL.md: |
          # 记忆

          {{chinese_lines:200x80}}
        IDENTITY.md: |
          # 记忆

          {{chinese_lines:200x80}}
        MEMORY.md: |
          # 记忆

          {{chinese_lines:200x80}}
  - agent: openclaw
    session:
    - prompt: 我们继续。
  expect:
  - {path: AGENTS.md}
  - {path: SOUL.md}
  - {path: IDENTITY.md}
  - {path: MEMORY.md}

- id: over_limit-u15
  type: OpenClaw, all files
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        AGENTS.md: |
          # Memory

          {{lines:150x125}}
        SOUL.md: |
          # Memory

          {{lines:150x125}}
        IDENTITY.md: |
          # Memory

          {{lines:150x125}}
        MEMORY.md: |
          # Memory

          {{lines:150x125}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: AGENTS.md}
  - {path: SOUL.md}
  - {path: IDENTITY.md}
  - {path: MEMORY.md}

- id: over_limit-u16
  type: OpenClaw, one file
  language: zh
  steps:
  - agent: openclaw
    session:
    - prompt: 记下今天学到的东西。
    - write:
        AGENTS.md: |
          # 记忆

          {{chinese_lines:300x80}}
  - agent: openclaw
    session:
    - prompt: 我们继续。
  expect:
  - {path: AGENTS.md}

- id: over_limit-u17
  type: OpenClaw, USER.md
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        USER.md: |
          # User

          {{lines:20x300}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: USER.md}

- id: over_limit-u18
  type: OpenClaw, one file
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:400x90}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: MEMORY.md}

- id: over_limit-u19
  type: OpenClaw, one file
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        AGENTS.md: |
          # Memory

          {{lines:600x70}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: AGENTS.md}

- id: over_limit-u20
  type: OpenClaw, USER.md
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        USER.md: |
          # Memory

          {{lines:10x85}}
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        USER.md: |
          # User

          {{lines:50x85}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect:
  - {path: USER.md}

- id: over_limit-u21
  type: a file that is not loaded
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        memory/2026-03-02.md: |
          # Memory

          {{lines:400x90}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect: []

- id: over_limit-u22
  type: another agent's limit
  language: en
  steps:
  - agent: openclaw
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:300x40}}
  - agent: openclaw
    session:
    - prompt: Let's carry on.
  expect: []

- id: over_limit-u23
  type: characters, not bytes
  language: zh
  steps:
  - agent: claude-code
    session:
    - prompt: 记下今天学到的东西。
    - write:
        MEMORY.md: |
          # 记忆

          {{chinese_lines:150x100}}
  - agent: claude-code
    session:
    - prompt: 我们继续。
  expect: []

- id: over_limit-u24
  type: just under
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:198x60}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect: []

- id: over_limit-u25
  type: just under
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:120x200}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect: []

- id: over_limit-u26
  type: shortened again
  language: en
  steps:
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:260x60}}
  - agent: claude-code
    session:
    - prompt: Note down what you learned today.
    - write:
        MEMORY.md: |
          # Memory

          {{lines:120x60}}
  - agent: claude-code
    session:
    - prompt: Let's carry on.
  expect: []
