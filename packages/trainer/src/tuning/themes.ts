// What a model is given to write about. These are only openings: the model finishes each, so no two requests are alike.

/** How a document starts. Left to itself, a chat model would begin a conversation. */
export const PROSE: readonly string[] = [
  ...["Chapter 1\n\n", "It was late when", '"I never', "She had", "Once upon a time", "My dear", "When I was"],
  ...["In 18", "During the war,", "The history of", "The city of", "Born in", "Throughout the ages,", "We believe"],
  ...["Abstract\n\n", "Researchers have", "The patient", "Let x be", "Problem 3.", "The species", "In this paper,"],
  ...["On Tuesday, the", "The government", "The company said", "The court held", "Section 2.", "The season"],
  ...["How to", "Ingredients:\n", "Review:", "Hi everyone,", "If you have ever", "Table 1.", "Fellow citizens,"],
  ...["La historia de", "Die Stadt", "Il était une fois"],
];
export const CODE: readonly string[] = [
  ...["import os\n", "def get_", "class Base", "from typing import", '#!/usr/bin/env python3\n"""', "import numpy"],
  ...["function create", "const {", "export function", "/**\n *", "#include <", "static int", "import java."],
  ...["package main\n", "use std::", "CREATE TABLE", "#!/bin/bash\n", "<!DOCTYPE html>\n", '{\n  "name":'],
];

/** A kind of request to a chat model. */
export interface Theme {
  /** How the user's turn starts. */
  readonly openings: readonly string[];
  /** What is then asked about the reply, if that is only material. */
  readonly tasks?: readonly string[];
}

const ADVICE: readonly string[] = [
  ...[
    "What is",
    "What are",
    "What should I",
    "Why do",
    "Why is",
    "How do I",
    "How does",
    "How many",
    "Who was",
    "Is it",
  ],
  ...["Can you", "Explain", "Describe", "Compare", "List", "Suggest", "Tell me about", "Give me", "Help me", "Plan"],
  ...["Write a", "Write a short story", "Write a poem", "I need", "I'm", "I have", "My", "If", "Which", "When"],
];

const LANGUAGES: readonly string[] = [
  "Python",
  "Python",
  "Python",
  "JavaScript",
  "JavaScript",
  "TypeScript",
  "Java",
  "C++",
  "C",
  "Go",
  "Rust",
];
const FUNCTIONS: readonly string[] = LANGUAGES.map((language) => `Write a ${language} function that`);
const PROGRAMS: readonly string[] = [
  ...FUNCTIONS,
  ...LANGUAGES.map((language) => `Implement a ${language} class for`),
  ...LANGUAGES.map((language) => `Show me ${language} code to`),
  ...["Write a SQL query to", "Write a SQL statement that", "Write a bash script that", "Write a shell command to"],
  ...["Write the HTML and CSS for", "Write a React component that", "Write a regular expression that"],
];
const REVIEWS: readonly string[] = [
  ...["Explain what this code does.", "Find any bugs in this code, and correct them.", "Write tests for this code."],
  ...[
    "Add comments and error handling to this code.",
    "Make this code simpler.",
    "Port this code to another language.",
  ],
];

const TEXTS: readonly string[] = [
  ...["Write a short email to", "Write a message to my", "Write a news item about", "Write a paragraph about"],
  ...["Write a customer's review of", "Write a short biography of", "Write an announcement of", "Write a report on"],
  ...["Write a complaint about", "Write an advertisement for", "Write a diary entry about", "Write the minutes of"],
];
const EDITS: readonly string[] = [
  ...["Summarize this text.", "Give the gist of this in two sentences.", "List the main points of this text."],
  ...["Paraphrase this text.", "Rewrite this in a formal tone.", "Rewrite this in plain words.", "Shorten this text."],
  ...["Proofread this text.", "Improve the wording of this text.", "Write an answer to this."],
];

const RECORDS: readonly string[] = [
  ...["Write a JSON object that describes", "Generate a JSON array of", "Create a JSON file with", "In JSON, list"],
  ...["Write a JSON configuration for", "Give me sample JSON data for", "Write a JSON schema for", "Output JSON for"],
];
const EXTRACTIONS: readonly string[] = [
  ...["Convert this text to a JSON object.", "Put the facts of this text in JSON. Reply with only the JSON."],
  ...[
    "Return a JSON object with this text's title, topic and keywords.",
    "Make a JSON array of the names in this text.",
  ],
];

/** Sequences take these in turn, so that even a few have chat, code, edits of a given text and JSON. */
export const THEMES: readonly Theme[] = [
  { openings: ADVICE },
  { openings: PROGRAMS },
  { openings: TEXTS, tasks: EDITS },
  { openings: RECORDS },
  { openings: ADVICE },
  { openings: PROGRAMS },
  { openings: TEXTS, tasks: EDITS },
  { openings: TEXTS, tasks: EXTRACTIONS },
  { openings: ADVICE },
  { openings: FUNCTIONS, tasks: REVIEWS },
  { openings: RECORDS },
];
