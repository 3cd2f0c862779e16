"""Drives a running Shale with the official ollama and openai packages. Arguments: its address and its key."""

import io
import json
import math
import struct
import sys
import zlib

import ollama
import openai

ADDRESS, KEY = sys.argv[1:]
CHAT, VISION, EMBEDDER = "chat", "vision", "embedder"
CAPITAL = [{"role": "user", "content": "What is the capital of France?"}]
WEATHER = [{"role": "user", "content": "What is the temperature in Paris now?"}]
OPENING = "Monday, Tuesday, Wednesday,"
TEXTS = ["A cat sleeps on the sofa.", "The kitten is napping on the couch.", "Interest rates rose again."]


def check(what, good, got):
    print("ok  " if good else "FAIL", what + ":", repr(got), flush=True)
    if not good:
        sys.exit(1)


def check_vectors(what, vectors):
    near, far = (sum(a * b for a, b in zip(vectors[0], other)) for other in vectors[1:])
    good = len(vectors[0]) == 384 and abs(math.hypot(*vectors[0]) - 1) < 1e-3 and near > far + 0.4
    check(what, good, (round(near, 2), round(far, 2)))


def get_temperature(city: str) -> str:
    """Get the current temperature in a city.

    Args:
      city: The city's name
    """
    return json.dumps({"city": city, "celsius": 17})


def red_picture():
    png = io.BytesIO()
    png.write(b"\x89PNG\r\n\x1a\n")
    rows = zlib.compress((b"\0" + b"\xff\0\0" * 64) * 64)
    for chunk in (b"IHDR" + struct.pack(">IIBBBBB", 64, 64, 8, 2, 0, 0, 0), b"IDAT" + rows, b"IEND"):
        png.write(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)))
    return png.getvalue()


def try_ollama():
    client = ollama.Client(host=ADDRESS, headers={"Authorization": "Bearer " + KEY})
    fixed = {"temperature": 0, "num_predict": 48}
    names = [m.model for m in client.list().models]
    check("ollama list", sorted(names) == [n + ":latest" for n in (CHAT, EMBEDDER, VISION)], names)
    shown = client.show(names[0])
    check("ollama show", "tools" in shown.capabilities, (shown.capabilities, shown.details.parameter_size))

    said = client.chat(CHAT, CAPITAL, options=fixed).message.content
    check("ollama chat", "Paris" in said, said)
    said = "".join(part.message.content for part in client.chat(CHAT, CAPITAL, options=fixed, stream=True))
    check("ollama chat, streamed", "Paris" in said, said)
    schema = {"type": "object", "properties": {"capital": {"type": "string"}}, "required": ["capital"]}
    said = client.chat(CHAT, CAPITAL, options=fixed, format=schema).message.content
    check("ollama format", "Paris" in json.loads(said)["capital"], said)

    asked = client.chat(CHAT, WEATHER, tools=[get_temperature], options=fixed).message
    (call,) = asked.tool_calls
    result = {"role": "tool", "tool_name": call.function.name, "content": get_temperature(**call.function.arguments)}
    said = client.chat(CHAT, [*WEATHER, asked, result], tools=[get_temperature], options=fixed).message.content
    check("ollama tool round trip", call.function.arguments == {"city": "Paris"} and "17" in said, said)

    said = client.generate(CHAT, OPENING, raw=True, options=fixed | {"num_predict": 4}).response
    check("ollama completion", "Thursday" in said, said)
    first = client.generate(CHAT, "My name is Basalt. Say hello.", options=fixed | {"num_predict": 12})
    said = client.generate(CHAT, "What is my name?", context=first.context, options=fixed | {"num_predict": 24}).response
    check("ollama generate with a context", "Basalt" in said, said)

    check_vectors("ollama embed", client.embed(EMBEDDER, TEXTS).embeddings)
    check_vectors("ollama embeddings", [client.embeddings(EMBEDDER, text).embedding for text in TEXTS])
    loaded = [m.model for m in client.ps().models]
    check("ollama ps", loaded == [CHAT + ":latest", EMBEDDER + ":latest"], loaded)
    try:
        check("ollama pull", False, client.pull("llama3"))
    except ollama.ResponseError as refusal:
        check("ollama pull is refused", refusal.status_code == 403 and "shale setup" in refusal.error, refusal.error)

    question = {"role": "user", "content": "What colour is this picture?", "images": [red_picture()]}
    said = client.chat(VISION, [question], options=fixed | {"num_predict": 12}, keep_alive=0).message.content
    check("ollama picture", "red" in said.lower(), said)


def try_openai():
    client = openai.OpenAI(base_url=ADDRESS + "/v1", api_key=KEY, max_retries=0, _strict_response_validation=True)
    fixed = {"model": CHAT, "temperature": 0}
    said = client.chat.completions.create(messages=CAPITAL, max_tokens=48, **fixed).choices[0].message.content
    check("openai chat", "Paris" in said, said)

    parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tool = {"name": "get_temperature", "description": "Get the current temperature in a city.", "parameters": parameters}
    with_tool = {"tools": [{"type": "function", "function": tool}], "max_tokens": 48, **fixed}
    asked = client.chat.completions.create(messages=WEATHER, **with_tool).choices[0].message
    (call,) = asked.tool_calls
    result = {"role": "tool", "tool_call_id": call.id, "content": get_temperature(**json.loads(call.function.arguments))}
    said = client.chat.completions.create(messages=[*WEATHER, asked, result], **with_tool).choices[0].message.content
    check("openai tool round trip", "17" in said, said)

    choice = client.completions.create(prompt=OPENING, max_tokens=4, logprobs=2, **fixed).choices[0]
    check("openai completion", "Thursday" in choice.text and "".join(choice.logprobs.tokens) == choice.text, choice.text)
    # The package's types allow no chunk without a finish reason, so a client that enforces them cannot stream.
    lenient = openai.OpenAI(base_url=ADDRESS, api_key=KEY, max_retries=0)
    said = "".join(c.choices[0].text for c in lenient.completions.create(prompt=OPENING, max_tokens=4, stream=True, **fixed))
    check("openai completion, streamed and without /v1", said == choice.text, said)

    check_vectors("openai embeddings", [e.embedding for e in lenient.embeddings.create(model=EMBEDDER, input=TEXTS).data])

    first = lenient.responses.create(input="My name is Basalt. Say hello.", max_output_tokens=12, **fixed)
    said = lenient.responses.create(input="What is my name?", previous_response_id=first.id, max_output_tokens=24, **fixed).output_text
    check("openai previous_response_id", "Basalt" in said, said)


try_ollama()
try_openai()
