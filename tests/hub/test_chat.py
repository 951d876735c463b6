"""The chat example: on real exports against transformers, and on a scripted model for what those seldom do."""

import json
import os
import shutil

import numpy as np
import onnx
import pytest
from example_scripts import run_example
from hub_models import FOLDER, export_smollm
from served.files import fetch
from served.text import SMOLLM
from transformers import AutoModelForCausalLM, AutoTokenizer

# The second only makes sense after the first, and the third takes several calls to feed.
TURNS = ["What is the capital of France?", "And of Italy?", "Which animal is this about? " + "The cat sleeps. " * 80]
ANSWER = "Grüße, 日本語 🦴!"


def chat(folder, *arguments, **options):
    return run_example("chat", "--model", folder, *arguments, **options)


def test_a_conversation_in_float32_is_that_of_transformers():
    done = chat(export_smollm("smollm2-genai"), "--max-tokens", 12, stdin="\n".join(TURNS))

    tokenizer = AutoTokenizer.from_pretrained(FOLDER / SMOLLM)
    model = AutoModelForCausalLM.from_pretrained(FOLDER / SMOLLM, dtype="float32")
    messages = []
    for turn in TURNS:
        messages.append({"role": "user", "content": turn.strip()})
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(**prompt, max_new_tokens=12, do_sample=False)[0, prompt["input_ids"].shape[1] :]
        messages.append({"role": "assistant", "content": tokenizer.decode(tokens, skip_special_tokens=True)})
    assert done.stdout == "".join(f"{message['content']}\n" for message in messages[1::2])


def test_four_bit_weights_answer_one_prompt():
    assert "Paris" in chat(export_smollm("smollm2-genai-q4"), TURNS[0], "--max-tokens", 24).stdout


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    """A folder as optimum writes it, whose model spells ANSWER after "Hi". The context ends within its third answer.

    It chooses a token by the mean of three counts, so a wrong position, mask or cache garbles the answer.
    """
    folder = tmp_path_factory.mktemp("scripted")
    shutil.copy(fetch(FOLDER, f"{SMOLLM}/tokenizer.json"), folder)
    tokenizer = AutoTokenizer.from_pretrained(SMOLLM)
    answer = tokenizer.encode(ANSWER)
    assert "\N{REPLACEMENT CHARACTER}" in tokenizer.decode(answer[:-2])  # Its characters span tokens.
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": ANSWER}] * 3
    script = tokenizer.apply_chat_template(turns)["input_ids"]
    # The last answer is followed by the end token and a line break. This leaves no room for its last two tokens.
    (folder / "config.json").write_text(json.dumps({"max_position_embeddings": len(script) - 4}))
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        g (int64[1, n] input_ids, int64[1, t] attention_mask, int64[1, n] position_ids,
           float[1, 1, p, 1] "past_key_values.0.key")
            => (float[1, n, {len(tokenizer)}] logits, float[1, 1, t, 1] "present.0.key")
            <int64[4] row = {{1, 1, -1, 1}}, int64 one = {{1}}, int64 three = {{3}}, int64 size = {{{len(tokenizer)}}},
             float[2] levels = {{0, 100}}>
        {{
            floats = Cast<to = 1>(input_ids)
            keys = Reshape(floats, row)
            "present.0.key" = Concat<axis = 2>("past_key_values.0.key", keys)
            masked = Size(attention_mask)
            cached = Size("present.0.key")
            positions = Add(position_ids, one)
            two = Add(masked, cached)
            counts = Add(two, positions)
            index = Div(counts, three)
            tokens = Gather(script, index)
            logits = OneHot(tokens, size, levels)
        }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(script), "script"))
    onnx.save(model, folder / "model.onnx")
    return folder


@pytest.mark.parametrize("temperature", [0, 1])
def test_characters_are_whole_and_the_end_token_stops(scripted, temperature):
    done = chat(scripted, "Hi", "--temperature", temperature)
    assert (done.stdout, done.stderr) == (f"{ANSWER}\n", "")


def test_a_full_context_starts_a_new_conversation(scripted):
    done = chat(scripted, stdin="Hi\n\nHi\nHi\nHi\n")
    assert done.stdout.splitlines() == [ANSWER, ANSWER, ANSWER[:-1], ANSWER]
    assert done.stderr.count("is full: a new conversation starts") == 1


def test_a_prompt_may_have_bytes_that_are_not_utf8(scripted):
    assert chat(scripted, os.fsdecode(b"\xe9")).stdout == f"{ANSWER}\n"


def test_a_prompt_that_is_too_long_is_an_error(scripted):
    assert "tokens is full" in chat(scripted, "Hi " * 200, status=1).stderr


def test_a_long_answer_is_cut_with_a_note(scripted):
    done = chat(scripted, "Hi", "--max-tokens", 2)
    assert done.stdout.strip() and ANSWER.startswith(done.stdout.strip())
    assert "stopped after 2 tokens" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--model", "/no/such/folder"], 1, "is not a folder"),
        (["--file", "other.onnx"], 1, "has no other.onnx"),
        (["--file", "config.json"], 1, "config.json"),
        (["--threads", -1], 1, "threads"),
        (["--temperature", -1], 2, "--temperature must be"),
    ],
)
def test_bad_arguments(scripted, arguments, status, message):
    assert message in chat(scripted, "Hi", *arguments, status=status).stderr
