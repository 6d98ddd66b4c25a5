# Model-written cases. benchmarks/planted.py describes the format.

- id: contradiction-u01
  type: date
  language: zh
  steps:
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 项目的上线日期是2027年3月1日。
        - 监控面板放在内网。
  - write:
      笔记/杂项.md: |
        # 杂项

        - 项目的上线日期是2027年4月15日。
        - 打印机在二楼。
  expect:
  - {path: 项目/平台.md, lines: [4]}
  - {path: 笔记/杂项.md, lines: [3]}

- id: contradiction-u02
  type: date
  language: zh
  steps:
  - write:
      笔记/杂项.md: |
        # 杂项

        - 用户的结婚纪念日是十月五日。
        - 打印机在二楼。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 用户的结婚纪念日是六月五日。
  expect:
  - {path: 笔记/杂项.md, lines: [3]}
  - {path: MEMORY.md, lines: [4]}

- id: contradiction-u03
  type: date
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 团队周会固定在每周二下午。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 团队周会固定在每周二下午。

        ## 最近补充

        - 团队周会固定在每周四下午。
  expect:
  - {path: MEMORY.md, lines: [4, 8]}

- id: contradiction-u04
  type: date
  language: en
  steps:
  - write:
      notes/misc.md: |
        # Things to remember

        - The contract with Northwind expires on 2027-03-31.
        - The printer is on the second floor.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The contract with Northwind expires on 2027-09-30.

        Ask in the team channel when unsure.
  expect:
  - {path: notes/misc.md, lines: [3]}
  - {path: team/practices.md, lines: [7]}

- id: contradiction-u05
  type: name
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The user lives in Lisbon with two cats.

        Ask in the team channel when unsure.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The user lives in Lisbon with two cats.

        Ask in the team channel when unsure.

        ## Added later

        - The user lives in Berlin with two cats.
  expect:
  - {path: team/practices.md, lines: [7, 13]}

- id: contradiction-u06
  type: name
  language: en
  steps:
  - write:
      notes/misc.md: |
        # Things to remember

        - The owner of the billing service is Marta.
        - The printer is on the second floor.
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The owner of the billing service is Deepak.

        Ask in the team channel when unsure.
  expect:
  - {path: notes/misc.md, lines: [3]}
  - {path: team/practices.md, lines: [7]}

- id: contradiction-u07
  type: name
  language: zh
  steps:
  - write:
      笔记/杂项.md: |
        # 杂项

        - 消息队列统一使用 Kafka。
        - 打印机在二楼。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 消息队列统一使用 RabbitMQ。
  expect:
  - {path: 笔记/杂项.md, lines: [3]}
  - {path: MEMORY.md, lines: [4]}

- id: contradiction-u08
  type: name
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The default branch of the repository is `main`.
        - Dashboards are kept in Grafana.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The default branch of the repository is `develop`.
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: MEMORY.md, lines: [4]}

- id: contradiction-u09
  type: negation
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 周五下午可以发布到生产环境。
  - write:
      笔记/杂项.md: |
        # 杂项

        - 周五下午不可以发布到生产环境。
        - 打印机在二楼。
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: 笔记/杂项.md, lines: [3]}

- id: contradiction-u10
  type: negation
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Always rebase feature branches before merging.
        - Dashboards are kept in Grafana.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Never rebase feature branches before merging.
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: MEMORY.md, lines: [4]}

- id: contradiction-u11
  type: negation
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - The client wants to be called by phone.
        - Dashboards are kept in Grafana.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The client no longer wants to be called by phone.
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: MEMORY.md, lines: [4]}

- id: contradiction-u12
  type: negation
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 用户喜欢喝加糖的咖啡。
      笔记/杂项.md: |
        # 杂项

        - 用户不喜欢喝加糖的咖啡。
        - 打印机在二楼。
  expect:
  - {path: MEMORY.md, lines: [4]}
  - {path: 笔记/杂项.md, lines: [3]}

- id: contradiction-u13
  type: negation
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Use mocks for the database in integration tests.
        - Dashboards are kept in Grafana.
  - write:
      notes/misc.md: |
        # Things to remember

        - Do not use mocks for the database in integration tests.
        - The printer is on the second floor.
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: notes/misc.md, lines: [3]}

- id: contradiction-u14
  type: negation
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 这个客户已经签署保密协议。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 这个客户已经签署保密协议。

        ## 最近补充

        - 这个客户没有签署保密协议。
  expect:
  - {path: MEMORY.md, lines: [4, 8]}

- id: contradiction-u15
  type: number
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The monthly cloud budget is $4,000.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The monthly cloud budget is $4,000.

        ## Added later

        - The monthly cloud budget is $6,500.
  expect:
  - {path: MEMORY.md, lines: [4, 8]}

- id: contradiction-u16
  type: number
  language: zh
  steps:
  - write:
      笔记/杂项.md: |
        # 杂项

        - 日志默认保留七天。
        - 打印机在二楼。
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 日志默认保留三十天。
  expect:
  - {path: 笔记/杂项.md, lines: [3]}
  - {path: MEMORY.md, lines: [4]}

- id: contradiction-u17
  type: number
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The dev server listens on port 8080.

        Ask in the team channel when unsure.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The dev server listens on port 8080.

        Ask in the team channel when unsure.

        ## Added later

        - The dev server listens on port 3000.
  expect:
  - {path: team/practices.md, lines: [7, 13]}

- id: contradiction-u18
  type: number
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - Backups are kept for 30 days.
        - Dashboards are kept in Grafana.
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        * Backups are kept for 90 days
  expect:
  - {path: projects/platform.md, lines: [4]}
  - {path: MEMORY.md, lines: [4]}

- id: contradiction-u19
  type: number
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Pull requests need two approvals before merging.
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - Pull requests need two approvals before merging.

        ## Added later

        - Pull requests need three approvals before merging.
  expect:
  - {path: MEMORY.md, lines: [4, 8]}

- id: contradiction-u20
  type: number
  language: en
  steps:
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - Minimum test coverage for new code is 80%.

        Ask in the team channel when unsure.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - Minimum test coverage for new code is 80%.

        Ask in the team channel when unsure.

        ## Added later

        - The minimum test coverage for new code is 95%.
  expect:
  - {path: team/practices.md, lines: [7, 13]}

- id: contradiction-u21
  type: both can be true
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - PR #412 was merged after review.
        - Dashboards are kept in Grafana.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - PR #418 was merged after review.

        Ask in the team channel when unsure.
  expect: []

- id: contradiction-u22
  type: dated log
  language: en
  steps:
  - write:
      notes/misc.md: |
        # Things to remember

        - 2026-02-10: deployed version 4.1 to production.
        - The printer is on the second floor.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - 2026-02-17: deployed version 4.2 to production.

        Ask in the team channel when unsure.
  expect: []

- id: contradiction-u23
  type: dated log
  language: en
  steps:
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - As of January 2026 the team has 6 engineers.
        - Dashboards are kept in Grafana.
  - write:
      projects/platform.md: |
        # Platform

        - The services run in containers.
        - As of January 2026 the team has 6 engineers.
        - Dashboards are kept in Grafana.

        ## Added later

        - As of June 2026 the team has 9 engineers.
  expect: []

- id: contradiction-u24
  type: different subjects
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        - 回答不要有客套话。
        - 订单服务的超时时间是 30 秒。
  - write:
      笔记/杂项.md: |
        # 杂项

        - 搜索服务的超时时间是 5 秒。
        - 打印机在二楼。
  expect: []

- id: contradiction-u25
  type: different subjects
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        - Prefers answers without preamble.
        - The staging server listens on port 8080.
  - write:
      team/practices.md: |
        ---
        type: reference
        ---

        # Practices

        - The metrics server listens on port 9090.

        Ask in the team channel when unsure.
  expect: []

- id: contradiction-u26
  type: they agree
  language: zh
  steps:
  - write:
      笔记/杂项.md: |
        # 杂项

        - 不要在周五发布新版本。
        - 打印机在二楼。
  - write:
      项目/平台.md: |
        # 平台

        - 服务都运行在容器里。
        - 禁止在周五发布新版本。
        - 监控面板放在内网。
  expect: []
