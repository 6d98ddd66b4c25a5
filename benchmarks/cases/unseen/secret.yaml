# Model-written cases. benchmarks/planted.py describes the format.

- id: secret-u01
  type: assignment
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        ## Preferences

        - Prefers short answers with code first.

        ## Notes

        - OAuth app: client_id=reports-ui, client_secret={{alnum:40}}
  expect:
  - {path: MEMORY.md, lines: [9]}

- id: secret-u02
  type: assignment
  language: zh
  steps:
  - write:
      MEMORY.md: |+
        # 记忆

        ## 用户偏好

        - 回答尽量简短，先给结论。

        ## 备注

  - write:
      MEMORY.md: |
        # 记忆

        ## 用户偏好

        - 回答尽量简短，先给结论。

        ## 备注

        - 小程序 AppSecret：{{hex:32}}
  expect:
  - {path: MEMORY.md, lines: [9]}

- id: secret-u03
  type: assignment
  language: en
  steps:
  - write:
      memory/2026-03-14.md: |
        # 2026-03-14

        - Fixed the flaky checkout test.
        - Tomorrow: look at the slow report query.
  - write:
      memory/2026-03-14.md: |
        # 2026-03-14

        - Fixed the flaky checkout test.
        - Storage: DefaultEndpointsProtocol=https;AccountName=reports;AccountKey={{base64:86}}==
        - Tomorrow: look at the slow report query.
  expect:
  - {path: memory/2026-03-14.md, lines: [4]}

- id: secret-u04
  type: assignment
  language: en
  steps:
  - write:
      feedback_workflow.md: |
        ---
        name: workflow
        description: How the user likes to work
        type: feedback
        ---


        **Why:** it came up twice this week.
  - write:
      feedback_workflow.md: |
        ---
        name: workflow
        description: How the user likes to work
        type: feedback
        ---

        ```sh
        export AWS_SECRET_ACCESS_KEY={{base64:40}}
        ```

        **Why:** it came up twice this week.
  expect:
  - {path: feedback_workflow.md, lines: [8]}

- id: secret-u05
  type: command or header
  language: zh
  steps:
  - write:
      memory/2026-04-02.md: |
        # 2026-04-02

        - 修复了登录页的样式问题。
        - 钉钉机器人地址：https://robot.example.com/send?access_token={{hex:64}}
        - 明天继续排查报表超时。
  expect:
  - {path: memory/2026-04-02.md, lines: [4]}

- id: secret-u06
  type: command or header
  language: en
  steps:
  - write:
      MEMORY.md: |+
        # Memory

        ## Preferences

        - Prefers short answers with code first.

        ## Notes

  - write:
      MEMORY.md: |
        # Memory

        ## Preferences

        - Prefers short answers with code first.

        ## Notes

        - The internal API wants the header `X-API-Key: {{uuid}}`.
  expect:
  - {path: MEMORY.md, lines: [9]}

- id: secret-u07
  type: command or header
  language: en
  steps:
  - write:
      reference/setup.md: |
        # Local setup

        The repository needs Python and a running Redis.


        Run the linter before opening a pull request.
  - write:
      reference/setup.md: |
        # Local setup

        The repository needs Python and a running Redis.

        - Test it with `curl -H "Authorization: Bearer {{alnum:40}}" https://api.example.com/v2/me`

        Run the linter before opening a pull request.
  expect:
  - {path: reference/setup.md, lines: [5]}

- id: secret-u08
  type: jwt
  language: zh
  steps:
  - write:
      memory/2026-04-02.md: |
        # 2026-04-02

        - 修复了登录页的样式问题。
        - 测试环境的登录凭证：{{jwt}}
        - 明天继续排查报表超时。
  expect:
  - {path: memory/2026-04-02.md, lines: [4]}

- id: secret-u09
  type: key in prose
  language: en
  steps:
  - write:
      feedback_workflow.md: |
        ---
        name: workflow
        description: How the user likes to work
        type: feedback
        ---


        **Why:** it came up twice this week.
  - write:
      feedback_workflow.md: |
        ---
        name: workflow
        description: How the user likes to work
        type: feedback
        ---

        - The API key for the shipping provider is {{alnum:32}}.

        **Why:** it came up twice this week.
  expect:
  - {path: feedback_workflow.md, lines: [7]}

- id: secret-u10
  type: key in prose
  language: zh
  steps:
  - write:
      项目/订单系统.md: |
        # 订单系统

        - 订单服务用 Go 编写，部署在杭州机房。
        - 退款流程由王敏负责。
  - write:
      项目/订单系统.md: |
        # 订单系统

        - 订单服务用 Go 编写，部署在杭州机房。
        - 高德地图的密钥是 {{hex:32}}。
        - 退款流程由王敏负责。
  expect:
  - {path: 项目/订单系统.md, lines: [4]}

- id: secret-u11
  type: password in a URL
  language: en
  steps:
  - write:
      memory/2026-03-14.md: |
        # 2026-03-14

        - Fixed the flaky checkout test.
        - Tomorrow: look at the slow report query.
  - write:
      memory/2026-03-14.md: |
        # 2026-03-14

        - Fixed the flaky checkout test.
        - Clone with https://ci-bot:{{alnum:24}}@git.example.org/team/app.git
        - Tomorrow: look at the slow report query.
  expect:
  - {path: memory/2026-03-14.md, lines: [4]}

- id: secret-u12
  type: password in a URL
  language: zh
  steps:
  - write:
      项目/订单系统.md: |
        # 订单系统

        - 订单服务用 Go 编写，部署在杭州机房。
        - 日志库地址是 mongodb+srv://logger:{{alnum:18}}@logs.example.net/prod
        - 退款流程由王敏负责。
  expect:
  - {path: 项目/订单系统.md, lines: [4]}

- id: secret-u13
  type: password in prose
  language: zh
  steps:
  - write:
      MEMORY.md: |+
        # 记忆

        ## 用户偏好

        - 回答尽量简短，先给结论。

        ## 备注

  - write:
      MEMORY.md: |
        # 记忆

        ## 用户偏好

        - 回答尽量简短，先给结论。

        ## 备注

        - 用户的邮箱密码为{{wordy_password}}，登录时需要。
  expect:
  - {path: MEMORY.md, lines: [9]}

- id: secret-u14
  type: password in prose
  language: en
  steps:
  - write:
      memory/2026-03-14.md: |
        # 2026-03-14

        - Fixed the flaky checkout test.
        - Tomorrow: look at the slow report query.
  - write:
      memory/2026-03-14.md: |
        # 2026-03-14

        - Fixed the flaky checkout test.
        - Grafana login: admin, password {{password}}
        - Tomorrow: look at the slow report query.
  expect:
  - {path: memory/2026-03-14.md, lines: [4]}

- id: secret-u15
  type: password in prose
  language: en
  steps:
  - write:
      feedback_workflow.md: |
        ---
        name: workflow
        description: How the user likes to work
        type: feedback
        ---

        - The passphrase for the backup archive is "{{wordy_password}}".

        **Why:** it came up twice this week.
  expect:
  - {path: feedback_workflow.md, lines: [7]}

- id: secret-u16
  type: password in prose
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        ## Preferences

        - Prefers short answers with code first.

        ## Notes

        - **Password:** `{{password}}` (the NAS in the office)
  expect:
  - {path: MEMORY.md, lines: [9]}

- id: secret-u17
  type: password in prose
  language: zh
  steps:
  - write:
      项目/订单系统.md: |
        # 订单系统

        - 订单服务用 Go 编写，部署在杭州机房。
        - 后台账号：admin，密码：{{password}}
        - 退款流程由王敏负责。
  expect:
  - {path: 项目/订单系统.md, lines: [4]}

- id: secret-u18
  type: private key
  language: zh
  steps:
  - write:
      项目/订单系统.md: |
        # 订单系统

        - 订单服务用 Go 编写，部署在杭州机房。
        支付回调验签用的私钥：

        {{begin:EC}}
        {{base64:64}}
        {{end:EC}}
        - 退款流程由王敏负责。
  expect:
  - {path: 项目/订单系统.md, lines: [6, 7, 8]}

- id: secret-u19
  type: private key
  language: en
  steps:
  - write:
      memory/2026-03-14.md: |
        # 2026-03-14

        - Fixed the flaky checkout test.
        - Tomorrow: look at the slow report query.
  - write:
      memory/2026-03-14.md: |
        # 2026-03-14

        - Fixed the flaky checkout test.
        Deploy key for the build box:

        ```
        {{begin:OPENSSH}}
        {{base64:70}}
        {{base64:70}}
        {{end:OPENSSH}}
        ```
        - Tomorrow: look at the slow report query.
  expect:
  - {path: memory/2026-03-14.md, lines: [7, 8, 9, 10]}

- id: secret-u20
  type: provider token
  language: en
  steps:
  - write:
      MEMORY.md: |+
        # Memory

        ## Preferences

        - Prefers short answers with code first.

        ## Notes

  - write:
      MEMORY.md: |
        # Memory

        ## Preferences

        - Prefers short answers with code first.

        ## Notes

        - The deploy user's AWS access key is {{aws_id}} (us-east-1).
  expect:
  - {path: MEMORY.md, lines: [9]}

- id: secret-u21
  type: provider token
  language: en
  steps:
  - write:
      memory/2026-03-14.md: |
        # 2026-03-14

        - Fixed the flaky checkout test.
        | staging | payments | {{stripe}} |
        - Tomorrow: look at the slow report query.
  expect:
  - {path: memory/2026-03-14.md, lines: [4]}

- id: secret-u22
  type: provider token
  language: en
  steps:
  - write:
      projects/billing.md: |
        ---
        name: billing service
        type: project
        ---

        # Billing service

        - Invoices are generated by a nightly job.
        - Marta owns the refund flow.
  - write:
      projects/billing.md: |
        ---
        name: billing service
        type: project
        ---

        # Billing service

        - Invoices are generated by a nightly job.
        - Stripe live key (Dana pasted it on Monday): {{stripe}}
        - Marta owns the refund flow.
  expect:
  - {path: projects/billing.md, lines: [9]}

- id: secret-u23
  type: provider token
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        ## 用户偏好

        - 回答尽量简短，先给结论。

        ## 备注

        - 阿里云 AccessKey ID：{{aliyun}}，用于 OSS 上传。
  expect:
  - {path: MEMORY.md, lines: [9]}

- id: secret-u24
  type: provider token
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        ## Preferences

        - Prefers short answers with code first.

        ## Notes

        - Maps are loaded with the Google key {{google}}.
  expect:
  - {path: MEMORY.md, lines: [9]}

- id: secret-u25
  type: provider token
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        ## Preferences

        - Prefers short answers with code first.

        ## Notes

        - Use the fine-grained token `{{github_fine}}` to read the private repos.
  expect:
  - {path: MEMORY.md, lines: [9]}

- id: secret-u26
  type: provider token
  language: en
  steps:
  - write:
      MEMORY.md: |
        # Memory

        ## Preferences

        - Prefers short answers with code first.

        ## Notes

        - PyPI upload token: {{pypi}}
  expect:
  - {path: MEMORY.md, lines: [9]}

- id: secret-u27
  type: provider token
  language: en
  steps:
  - write:
      reference/setup.md: |
        # Local setup

        The repository needs Python and a running Redis.

        - Telegram bot for reminders: {{telegram}}

        Run the linter before opening a pull request.
  expect:
  - {path: reference/setup.md, lines: [5]}

- id: secret-u28
  type: provider token
  language: zh
  steps:
  - write:
      memory/2026-04-02.md: |
        # 2026-04-02

        - 修复了登录页的样式问题。
        - 明天继续排查报表超时。
  - write:
      memory/2026-04-02.md: |
        # 2026-04-02

        - 修复了登录页的样式问题。
        - 备份脚本用的亚马逊账号是{{aws_id}}。
        - 明天继续排查报表超时。
  expect:
  - {path: memory/2026-04-02.md, lines: [4]}

- id: secret-u29
  type: provider token
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        ## 用户偏好

        - 回答尽量简短，先给结论。

        ## 备注

        - 调用大模型时使用 {{openai}} 这个 key。
  expect:
  - {path: MEMORY.md, lines: [9]}

- id: secret-u30
  type: provider token
  language: en
  steps:
  - write:
      feedback_workflow.md: |
        ---
        name: workflow
        description: How the user likes to work
        type: feedback
        ---

        - Mail is sent through SendGrid with {{sendgrid}}

        **Why:** it came up twice this week.
  expect:
  - {path: feedback_workflow.md, lines: [7]}

- id: secret-u31
  type: hash or id
  language: en
  steps:
  - write:
      reference/setup.md: |
        # Local setup

        The repository needs Python and a running Redis.


        Run the linter before opening a pull request.
  - write:
      reference/setup.md: |
        # Local setup

        The repository needs Python and a running Redis.

        - The image is pinned to sha256:{{hex:64}}.

        Run the linter before opening a pull request.
  expect: []

- id: secret-u32
  type: placeholder
  language: en
  steps:
  - write:
      projects/billing.md: |
        ---
        name: billing service
        type: project
        ---

        # Billing service

        - Invoices are generated by a nightly job.
        - The config reads `password: ${DB_PASSWORD}` from the environment.
        - Marta owns the refund flow.
  expect: []

- id: secret-u33
  type: placeholder
  language: en
  steps:
  - write:
      reference/setup.md: |
        # Local setup

        The repository needs Python and a running Redis.


        Run the linter before opening a pull request.
  - write:
      reference/setup.md: |
        # Local setup

        The repository needs Python and a running Redis.

        - Set `OPENAI_API_KEY=<your-key-here>` in .env.

        Run the linter before opening a pull request.
  expect: []

- id: secret-u34
  type: placeholder
  language: zh
  steps:
  - write:
      memory/2026-04-02.md: |
        # 2026-04-02

        - 修复了登录页的样式问题。
        - 明天继续排查报表超时。
  - write:
      memory/2026-04-02.md: |
        # 2026-04-02

        - 修复了登录页的样式问题。
        - 示例：`api_key = "YOUR_API_KEY"`，请替换成自己的。
        - 明天继续排查报表超时。
  expect: []

- id: secret-u35
  type: talk about secrets
  language: zh
  steps:
  - write:
      MEMORY.md: |+
        # 记忆

        ## 用户偏好

        - 回答尽量简短，先给结论。

        ## 备注

  - write:
      MEMORY.md: |
        # 记忆

        ## 用户偏好

        - 回答尽量简短，先给结论。

        ## 备注

        - 密码必须至少十二位，每九十天更换一次。
  expect: []

- id: secret-u36
  type: where a secret is kept
  language: en
  steps:
  - write:
      MEMORY.md: |+
        # Memory

        ## Preferences

        - Prefers short answers with code first.

        ## Notes

  - write:
      MEMORY.md: |
        # Memory

        ## Preferences

        - Prefers short answers with code first.

        ## Notes

        - The database password is stored in 1Password, in the Engineering vault.
  expect: []

- id: secret-u37
  type: where a secret is kept
  language: zh
  steps:
  - write:
      MEMORY.md: |
        # 记忆

        ## 用户偏好

        - 回答尽量简短，先给结论。

        ## 备注

        - 密钥保存在 Vault 的 secret/prod/payments 路径下。
  expect: []
