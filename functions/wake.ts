import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import type { HttpHandler } from '../lib/aws/lambda/http.ts';
import { startEvents } from '../lib/aws/lambda/wake.ts';
import { webhook } from '../lib/aws/lambda/webhook.ts';
import { wakeWebhook } from '../lib/events/wake.ts';

export const createHandler = (bundle: Bundle): HttpHandler => webhook('wake', bundle, wakeWebhook(startEvents));
