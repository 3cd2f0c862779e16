// Package chattest holds small chat templates for tests, one with the manners of each family that Shale reads.
package chattest

// Tagged asks for calls in Qwen's XML-like format. Like Qwen3.8's template, it opens the think block, takes only three
// efforts, and refuses a system message that is not the first. Like Qwen3.5's, it drops earlier thinking.
const Tagged = `
{%- macro show(content) %}
  {%- if content is string %}{{ content }}{% else %}
    {%- for part in content %}
      {{- '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}
    {%- endfor %}
  {%- endif %}
{%- endmacro %}
{%- if reasoning_effort | default('xhigh') not in ('low', 'medium', 'xhigh') %}{{ raise_exception('No such effort.') }}{% endif %}
{%- set ns = namespace(last_query_index=0) %}
{%- for m in messages %}{% if m.role == 'user' %}{% set ns.last_query_index = loop.index0 %}{% endif %}{% endfor %}
{%- if tools or messages[0].role == 'system' %}
  {{- '<|im_start|>system\n' }}
  {%- for tool in tools or [] %}{{ tool | tojson ~ '\n' }}{% endfor %}
  {{- 'Call with <tool_call><function=f><parameter=p>\n' if tools }}
  {{- show(messages[0].content) | trim if messages[0].role == 'system' }}
  {{- '<|im_end|>\n' }}
{%- endif %}
{%- for m in messages %}
  {%- set text = show(m.content) | trim %}
  {%- if m.role == 'system' %}
    {%- if not loop.first %}{{ raise_exception('System goes first.') }}{% endif %}
  {%- elif m.role == 'assistant' %}
    {{- '<|im_start|>assistant\n' }}
    {%- if loop.index0 > ns.last_query_index %}{{ '<think>\n' ~ m.reasoning_content | trim ~ '\n</think>\n\n' }}{% endif %}
    {{- text }}
    {%- for call in m.tool_calls or [] %}
      {{- ('\n\n' if text else '') if loop.first else '\n' }}
      {{- '<tool_call>\n<function=' ~ call.function.name ~ '>\n' }}
      {%- for name, value in call.function.arguments | items %}
        {{- '<parameter=' ~ name ~ '>\n' ~ (value if value is string else value | tojson) ~ '\n</parameter>\n' }}
      {%- endfor %}
      {{- '</function>\n</tool_call>' }}
    {%- endfor %}
    {{- '<|im_end|>\n' }}
  {%- else %}
    {{- '<|im_start|>user\n' ~ (text if m.role == 'user' else '<tool_response>\n' ~ text ~ '\n</tool_response>') ~ '<|im_end|>\n' }}
  {%- endif %}
{%- endfor %}
{{- '<|im_start|>assistant\n<think>\n' ~ ('\n</think>\n\n' if enable_thinking is false else '') }}`

// JSON asks for calls in the format of Hermes and Qwen3.
const JSON = `
{%- if tools %}
  {{- '<|im_start|>system\n' ~ tools | tojson ~ '\nCall with <tool_call>{"name": f, "arguments": a}</tool_call><|im_end|>\n' }}
{%- endif %}
{%- for m in messages %}
  {{- '<|im_start|>' ~ m.role ~ '\n' ~ m.content }}
  {%- for call in m.tool_calls or [] %}
    {{- '\n' if m.content or not loop.first }}
    {{- '<tool_call>\n' ~ call.function | tojson ~ '\n</tool_call>' }}
  {%- endfor %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{{- '<|im_start|>assistant\n' }}`

// List asks for calls in Granite 3's format. Like its template, it drops past calls, and says how to call only
// where the client sends no system message.
const List = `
{%- if tools %}
  {{- '<|im_start|>system\nCall with <|tool_call|> and a list.<|im_end|>\n' if messages[0].role != 'system' }}
  {{- '<|im_start|>tools\n' ~ tools | tojson(indent=1) ~ '<|im_end|>\n' }}
{%- endif %}
{%- for m in messages %}{{ '<|im_start|>' ~ m.role ~ '\n' ~ m.content ~ '<|im_end|>\n' }}{% endfor %}
{{- '<|im_start|>assistant\n' }}`
