"""The English and Chinese words to which the comparison of statements gives a meaning.

Spaces separate the entries of a list. A slash joins words that mean the same.
"""

# Words that can be added or left out without changing what a statement says.
FILLERS = """
a an the this that these those it its there i we you he she they me us my our your his her their them s t d ll re ve m
is/are/am/be/been/being was/were do/does/did has/have/had will/would should/must/shall can/could/may/might
of to in on at by for from with as into via per and or but so then than also too just very really please
always usually normally generally typically currently now still ever again anymore already longer actually yet
every/each all any both some which who when/whenever if while because where how what up out about around
remember note reminder fyi important sure ensure get/gets going need/needs allowed/permitted fine ok/okay
的 地 得 了 着 吧 呢 啊 呀 都 也 还 就 很 更 最 会 将 要 需要 需 应该 应当 应 必须 务必 一定 请 记得 记住 注意 可以 能
能够 可 允许 准许
是 为 在 于 由 把 被 给 对 向 从 到 和 与 及 以及 或 并 并且 而 且 每 每个 每次 个 一个 这 这个 该 那 其 所有 一律
全部 统一
我 我们 你 他 她 它 他们 目前 现在 当前 已经 已 总是 始终 一直 永远 通常 一般 平时 比较 非常 再 进行 时 时候 里 中 有 来
千万 绝对 固定 定在 定于 安排在 设为/设置为/改为/改成 先 才 一下 任何
"""

NEGATIONS = """
not no never cannot without nor neither none nobody nothing avoid/avoids instead rather off forbidden prohibited banned
不 没 没有 无 未 别 勿 非 不要 不能 不能够 不可 不可以 不得 不用 不必 不许 不准 无需 无须 从不 绝不 禁止 严禁 避免 切勿
"""

# Chinese words that contain one of the characters above, or a numeral, in another sense.
COMPOUNDS = """
不同 不断 不仅 开发票 发票 不错 未来 无线 无论 特别 分别 区别 级别 类别 识别 别名 别人 性别 会议 例会 周会 站会 晚会
年会 开会 会员 会话
主要 重要 摘要 要求 功能 性能 可能 智能 请求 申请 请假 地址 地区 地点 本地 成都 首都 更新 更改 变更 最多 最少 最大
最小 最高 最低
时间 时区 超时 小时 中心 中午 有效 对象 对接 合并 并发 一起 一致 一样 唯一 第一 周报 应用 响应 供应商 行为 来源 优先
过敏
分类 标签 日期 状态 版本 作者 参考 记忆 笔记 用户 备忘 其他 团队 信息
"""

# Each word on the left means "not" the word on its right.
OPPOSITES = """
disable:enable disallow:allow forbid:allow deny:allow
dislike:like hate:like optional:require unnecessary:require false:true exclude:include unsafe:safe unsupported:support
unavailable:available inactive:active invalid:valid unencrypted:encrypt unstable:stable unable:able
unlock:lock insecure:secure incompatible:compatible refuse:accept reject:accept
禁用:enable 关闭:enable 停用:enable 讨厌:like 拒绝:accept 可选:require
"""

SYNONYMS = """
use/utilize/使用/采用/用 like/love/enjoy/喜欢/喜爱/爱 prefer/preference/偏好/偏爱/倾向于/习惯 enable/启用/开启/打开
accept/接受 require/mandatory/necessary check/verify/validate/confirm run/execute store/keep/kept/save
delete/remove answer/reply/response/respond short/brief/concise happen/occur/held start/begin send/sent write/written
before/prior/前/之前/以前 after/后/之后/以后 repository/repo database/db configuration/config documentation/docs
maximum/max minimum minute/min/mins second/sec/secs hour/hr/hrs email/mail/message change/modify ask/contact
color/colour favorite/favourite behavior/behaviour center/centre license/licence want/wish big/large quick/fast
发布/上线 审核/评审/审查 存放/保存/存储/放/存 回答/回复/答复 运行/执行/跑 简洁/简短/简练 住/居住 发送/发 负责人
"""

# The position of each is its value.
NUMBER_WORDS = """
zero one/once two/twice three four five six seven eight nine ten eleven twelve
"""
OTHER_NUMBER_WORDS = """
thirteen fourteen fifteen sixteen eighteen twenty thirty forty fifty sixty ninety hundred thousand million half
first third fourth fifth sixth seventh eighth ninth tenth 半
"""

DATES = """
monday/mon/周一/星期一/礼拜一 tuesday/tue/tues/周二/星期二/礼拜二 wednesday/wed/周三/星期三/礼拜三
thursday/thu/thurs/周四/星期四/礼拜四 friday/fri/周五/星期五/礼拜五 saturday/周六/星期六/礼拜六
sunday/周日/周天/星期日/星期天/礼拜天 weekend/周末 weekday/工作日
january/jan february/feb march april/apr june july august/aug september/sep/sept october/oct november/nov december/dec
morning/上午/早上/早晨 afternoon/下午 evening/晚上/傍晚 night/夜里/凌晨 noon/中午 midnight pm q1 q2 q3 q4 spring/春天
summer/夏天 autumn/秋天 winter/冬天 月初 月中 月底/月末
hourly/每小时 daily/nightly/每天/每日 weekly monthly/每月 quarterly/每季度 yearly/annually/每年
"""

# Sets of choices, of which a statement usually means exactly one.
CHOICES = (
    "tabs/制表符 spaces/空格",
    "dark/深色/暗色 light/浅色/亮色",
    "red/红色 green/绿色 blue/蓝色 yellow/黄色 black/黑色 white/白色 purple/紫色 orange/橙色 pink/粉色 grey/gray/灰色",
    "tea/茶 coffee/咖啡",
    "metric/公制 imperial/英制",
    "automatically/自动 manually/手动",
    "npm pnpm yarn bun",
    "pip poetry uv conda",
    "vim neovim emacs vscode",
    "英文/英语 中文/汉语 日文/日语 法语 德语 韩语 西班牙语",
    "北京 上海 广州 深圳 杭州 南京 成都 重庆 武汉 西安 天津 苏州 长沙 厦门 青岛 香港 台北 东京 新加坡 伦敦 纽约",
)

UNITS = "ms millisecond second minute hour day week month year kb mb gb tb 秒 天 日 号 月 年 周 小时 点 分 钟 半"

# Words that say which of several similar things a statement is about.
QUALIFIERS = """
production/prod/生产/线上 staging/预发/预发布 development/dev/开发 test/测试 local/本地 remote/远程
frontend/前端 backend/后端 client/客户端 server/服务端 windows linux macos ios android
primary secondary internal/内部 external/外部 public private input/输入 output/输出 read/读取 write/写入
before after last minimum/最少/最小/最低 maximum/最多/最大/最高 old/旧 new/新 high low success/成功 failure/失败
"""

# A number after one of these identifies a thing, and is not a quantity.
NUMBERED = """
pr issue ticket bug step phase stage session sprint level tier rule item option chapter section line page part case
example round attempt task pattern skill figure table wave milestone 步骤 阶段
"""

# The verbs and signs that end a statement's subject.
VERBS = """
is was has will should can : = use run listen prefer like live work take require need happen start expire cost
是 为 在 于 由 有 要 需要 必须 会 应该 定在 定于 安排在 设为 住 叫
"""
# The words that start another clause, whose verb is not that of the statement.
CLAUSE_STARTS = ", when if while because which that who where so and but before after unless until"

# What follows a name that fills a role which only one can have, as in "Ada owns billing".
ROLES = """
own lead manage maintain approve head handle review chair run sign host organize responsible charge 负责 担任 主管
管理 维护 审批 主持
"""

# Verbs that can be true of many objects at once.
MANY_VALUED = """
like know support include contain see also add read visit met learn study play speak example e.g. related reference
mention interest create fix 支持 包括 包含 参见 学习 去过 认识
"""

# Words that show that a setting has one value, even if that value is an ordinary word.
SETTINGS = "prefer default favorite favourite name call codename 默认 叫 名字 名称 代号 负责人 最 住"

# Subjects that mean whatever the surrounding file is about.
VAGUE_SUBJECTS = "it its this these they he she his her their 它 他 她 该 这 这个 其"

# Verbs that start a statement whose subject is the file's, as in "Lives in Lisbon".
VERBS_WITHOUT_SUBJECT = """
lives works prefers likes loves dislikes hates uses runs listens speaks owns reports requires needs supports depends
has is was born based located owned maintained written deployed doesn't does 住在 喜欢 不喜欢 偏好 负责 出生 毕业
"""

# A sentence with one of these reports an event, and is not compared.
EVENT_WORDS = "today yesterday tonight ago 今天 昨天 今日 昨日 刚才 本次 这次"

# The names of folders that contain one folder for each person, project or agent.
OWNER_FOLDERS = """
users people persons members contacts customers clients accounts tenants teams orgs projects repos services
workspaces agents openclaw 用户 客户 联系人 成员 项目
"""

# The characters with which Chinese names commonly start.
SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗高郑梁谢宋唐许韩邓冯曹彭曾肖田董潘袁蔡蒋余杜叶程魏苏吕丁卢姚沈钟姜崔谭陆范"
    "汪廖石金韦贾夏方邹熊白孟秦邱侯江尹薛闫雷龙黎史陶贺毛郝顾龚邵钱戴严孔汤小老阿"
)

# Labels of fields that describe the memory itself, as in "Last updated: …", and so differ or repeat from file to file.
METADATA = """
source category tag updated modified created date status version author session validation validated confidence impact
atomicity related reference link see file type evidence id keywords analyzed priority extracted research length context
trigger justification pattern skill verdict example
来源 分类 标签 更新 日期 状态 版本 作者 参考
"""

# Headings of sections that only point to other places.
POINTER_HEADINGS = "related reference source link see resource contents index 参考 来源"

# Words of titles that don't say what a file is about.
GENERAL_TITLES = """
memory note user profile preference fact misc general team info context index readme claude agent soul tool setting
personal work other more extra new old later recent update convention 记忆 笔记 用户 偏好 备忘 录 其他 团队 信息
"""
