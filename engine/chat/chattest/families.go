package chattest

// GPTOSS writes messages with channels. Like gpt-oss's template it prints any effort, takes thinking in a field of that
// name, shows one call of a reply, drops the text beside it, and refuses a result that follows no call.
const GPTOSS = `
{{- '<|start|>system<|message|>Reasoning: ' ~ reasoning_effort | default('medium') ~ '\n' ~ (tools | tojson if tools) ~ '<|end|>' }}
{%- set last = namespace(name=none) %}
{%- for m in messages %}
  {%- if m.role == 'tool' %}
    {{- raise_exception('No call.') if last.name is none }}
    {{- '<|start|>functions.' ~ last.name ~ ' to=assistant<|channel|>commentary<|message|>' ~ m.content ~ '<|end|>' }}
  {%- elif m.tool_calls %}
    {%- set call = m.tool_calls[0].function %}
    {%- set last.name = call.name %}
    {{- '<|start|>assistant<|channel|>analysis<|message|>' ~ m.thinking ~ '<|end|>' if m.thinking }}
    {{- '<|start|>assistant to=functions.' ~ call.name ~ '<|channel|>commentary json<|message|>' ~ call.arguments | tojson ~ '<|call|>' }}
  {%- else %}
    {%- set last.name = none %}
    {{- '<|start|>' ~ m.role ~ ('<|channel|>final' if m.role == 'assistant') ~ '<|message|>' ~ m.content ~ '<|end|>' }}
  {%- endif %}
{%- endfor %}
{{- '<|start|>assistant' }}`

// Gemma thinks only when told to. Like Gemma 4's template it keeps results within the model's turn, and puts the text of a
// reply after its calls.
const Gemma = `
{%- macro show(v) %}
  {%- if v is string %}<|"|>{{ v }}<|"|>
  {%- elif v is mapping %}{{ '{' }}{% for k, item in v | dictsort %}{{ k }}:{{ show(item) }}{{ ',' if not loop.last }}{% endfor %}{{ '}' }}
  {%- elif v is sequence %}[{% for item in v %}{{ show(item) }}{{ ',' if not loop.last }}{% endfor %}]
  {%- else %}{{ v | tojson }}{% endif %}
{%- endmacro %}
{{- '<|turn>system\n' ~ ('<|think|>' if enable_thinking) ~ (show(tools) if tools) ~ '<turn|>\n' }}
{%- for m in messages %}
  {%- if m.role == 'tool' %}
    {{- '<|tool_response>' ~ m.name ~ show(m.content) ~ '<tool_response|>' }}
  {%- else %}
    {{- '<|turn>' ~ m.role ~ '\n' if m.role != 'assistant' or loop.first or loop.previtem.role != 'tool' }}
    {{- '<|channel>thought\n' ~ m.reasoning_content ~ '\n<channel|>' if m.reasoning_content }}
    {%- for c in m.tool_calls or [] %}<|tool_call>call:{{ c.function.name }}{{ show(c.function.arguments) }}<tool_call|>{% endfor %}
    {{- m.content ~ ('<turn|>\n' if not m.tool_calls) }}
  {%- endif %}
{%- endfor %}
{{- '<|turn>assistant\n' ~ ('<|channel>thought\n<channel|>' if not enable_thinking) if messages[-1].role != 'tool' }}`

// thinkTurns is the part of a template that writes a conversation with <think>. It needs a macro calls(m).
const thinkTurns = `
{%- for m in messages %}
  {{- '<|im_start|>' ~ m.role ~ '\n' }}
  {{- '<think>' ~ m.reasoning_content ~ '</think>' if m.reasoning_content and (loop.last or not clear_thinking) }}
  {{- m.content ~ (calls(m) if m.tool_calls) ~ '<|im_end|>\n' }}
{%- endfor %}
{{- '<|im_start|>assistant\n<think>' ~ ('</think>' if enable_thinking is false) }}`

const listsTools = `{{- '<|im_start|>tools\n' ~ tools | tojson ~ '<|im_end|>\n' if tools }}`

const glmTurns = `
{%- macro calls(m) %}
  {%- for c in m.tool_calls %}
    {{- gap ~ '<tool_call>' ~ c.function.name ~ gap }}
    {%- for k, v in c.function.arguments.items() %}
      {{- '<arg_key>' ~ k ~ '</arg_key>' ~ gap ~ '<arg_value>' ~ (v if v is string else v | tojson) ~ '</arg_value>' ~ gap }}
    {%- endfor %}
    {{- '</tool_call>' }}
  {%- endfor %}
{%- endmacro %}` + listsTools + thinkTurns

// GLM has, like GLM 5's template, the efforts high and max, and takes any other for max.
const GLM = `{%- set gap = '' %}{{ 'Effort: ' ~ ('high' if reasoning_effort == 'high' else 'max') if enable_thinking is not false }}` + glmTurns

// GLMLines gives each tag of a call its line, like GLM 4.6's template.
const GLMLines = `{%- set gap = '\n' %}` + glmTurns

// MiniMax calls as MiniMax M2 does.
const MiniMax = `
{%- macro calls(m) %}
  {{- '\n<minimax:tool_call>\n' }}
  {%- for c in m.tool_calls %}
    {{- '<invoke name="' ~ c.function.name ~ '">\n' }}
    {%- for k, v in c.function.arguments.items() %}
      {{- '<parameter name="' ~ k ~ '">' ~ (v if v is string else v | tojson) ~ '</parameter>\n' }}
    {%- endfor %}
    {{- '</invoke>\n' }}
  {%- endfor %}
  {{- '</minimax:tool_call>' }}
{%- endmacro %}` + listsTools + thinkTurns

// DeepSeek calls as DeepSeek V4 does, and has one effort above the usual.
const DeepSeek = `
{%- macro calls(m) %}
  {{- '\n\n<｜DSML｜tool_calls>\n' }}
  {%- for c in m.tool_calls %}
    {{- '<｜DSML｜invoke name="' ~ c.function.name ~ '">\n' }}
    {%- for k, v in c.function.arguments.items() %}
      {{- '<｜DSML｜parameter name="' ~ k ~ '" string="' ~ (v is string) | lower ~ '">' }}
      {{- (v if v is string else v | tojson) ~ '</｜DSML｜parameter>\n' }}
    {%- endfor %}
    {{- ('\n' if not c.function.arguments) ~ '</｜DSML｜invoke>\n' }}
  {%- endfor %}
  {{- '</｜DSML｜tool_calls>' }}
{%- endmacro %}
{{- 'Think hard.' if reasoning_effort == 'max' }}` + listsTools + thinkTurns

// DeepSeekV31 lists no tools, and takes arguments as a text, like the template of DeepSeek V3.1.
const DeepSeekV31 = `
{%- macro calls(m) %}
  {{- '<｜tool▁calls▁begin｜>' }}
  {%- for c in m.tool_calls %}
    {{- '<｜tool▁call▁begin｜>' + c.function.name + '<｜tool▁sep｜>' + c.function.arguments + '<｜tool▁call▁end｜>' }}
  {%- endfor %}
  {{- '<｜tool▁calls▁end｜>' }}
{%- endmacro %}` + thinkTurns

// Kimi writes a call's id in the place of its name, like Kimi K2's template.
const Kimi = `
{%- macro calls(m) %}
  {{- '<|tool_calls_section_begin|>' }}
  {%- for c in m.tool_calls %}
    {{- '<|tool_call_begin|>' ~ c.id ~ '<|tool_call_argument_begin|>' ~ c.function.arguments | tojson ~ '<|tool_call_end|>' }}
  {%- endfor %}
  {{- '<|tool_calls_section_end|>' }}
{%- endmacro %}` + listsTools + thinkTurns

// KimiK3 writes a message as elements.
const KimiK3 = `
{%- macro open(name) %}<|open|>{{ name }}<|sep|>{% endmacro %}
{%- macro element(name, text, attributes='') %}{{ open(name ~ attributes) ~ text }}<|close|>{{ name }}<|sep|>{% endmacro %}
{%- macro call(f, index) %}
  {%- set body %}
    {%- for k, v in f.arguments.items() %}
      {%- set type = 'string' if v is string else 'null' if v is none else 'boolean' if v is boolean else 'number' if v is number
        else 'object' if v is mapping else 'array' %}
      {{- element('argument', v if v is string else v | tojson, ' key="' ~ k ~ '" type="' ~ type ~ '"') }}
    {%- endfor %}
  {%- endset %}
  {{- element('call', body, ' tool="' ~ f.name ~ '" index="' ~ index ~ '"') }}
{%- endmacro %}
{{- element('message', tools | tojson) ~ '<|im_end|>' if tools }}
{%- for m in messages %}
  {%- set calls %}{% for c in m.tool_calls or [] %}{{ call(c.function, loop.index) }}{% endfor %}{% endset %}
  {%- set reply = element('think', m.reasoning_content) ~ element('response', m.content) ~ (element('tools', calls) if calls) %}
  {{- element('message', reply if m.role == 'assistant' else m.content, ' role="' ~ m.role ~ '"') ~ '<|im_end|>' }}
{%- endfor %}
{{- open('message role="assistant"') ~ open('response' if thinking is false else 'think') }}`

// mistralTurns needs a macro calls(m).
const mistralTurns = `
{%- set ns = namespace(count=0) %}
{{- '[AVAILABLE_TOOLS]' ~ tools | tojson ~ '[/AVAILABLE_TOOLS]' if tools }}
{%- for m in messages %}
  {%- if m.role == 'user' or (m.role == 'assistant' and not m.tool_calls) %}
    {{- raise_exception('Take turns.') if (m.role == 'user') != (ns.count is even) }}
    {%- set ns.count = ns.count + 1 %}
  {%- endif %}
  {%- for id in (m.tool_calls or []) | map(attribute='id') | list + ([m.tool_call_id] if m.role == 'tool' else []) %}
    {{- raise_exception('An id has nine characters.') if id | length != 9 }}
  {%- endfor %}
  {%- if m.role == 'assistant' %}
    {{- raise_exception('Say something.') if not m.content and not m.tool_calls }}
    {%- for p in ([{'text': m.content}] if m.content is string else m.content) %}
      {{- thought(p) if p.type == 'thinking' else p.text }}
    {%- endfor %}
    {{- (calls(m) if m.tool_calls) ~ '<|im_end|>' }}
  {%- elif m.role == 'system' and not loop.first %}
    {{- raise_exception('System goes first.') }}
  {%- else %}
    {{- '[INST]' ~ m.content ~ '[/INST]' }}
  {%- endif %}
{%- endfor %}`

// Mistral insists, like Mistral's templates, on turns that alternate, on replies with a text and on ids of nine characters.
// It takes thinking as a part of the content.
const Mistral = `
{%- macro thought(p) %}[THINK]{{ p.thinking }}[/THINK]{% endmacro %}
{%- macro calls(m) %}{% for c in m.tool_calls %}[TOOL_CALLS]{{ c.function.name }}[ARGS]{{ c.function.arguments | tojson }}{% endfor %}
{%- endmacro %}` + mistralTurns

// MistralNemo calls in a list, and does not think.
const MistralNemo = `
{%- macro calls(m) %}[TOOL_CALLS]{{ m.tool_calls | map(attribute='function') | list | tojson }}{% endmacro %}` + mistralTurns

// NemotronNano calls as Nemotron Nano 2 does, and has a switch for low effort, like Nemotron 3's template.
const NemotronNano = `
{%- macro calls(m) %}<TOOLCALL>{{ m.tool_calls | map(attribute='function') | list | tojson }}</TOOLCALL>{% endmacro %}
{{- 'Be quick.' if low_effort }}` + listsTools + thinkTurns
