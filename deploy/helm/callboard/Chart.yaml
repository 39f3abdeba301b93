apiVersion: v2
name: callboard
description: Teams of LLM roles, as a server and groups of workers on NATS
version: 0.1.0
appVersion: 0.1.0
