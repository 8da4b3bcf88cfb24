// A minimal API. docs/manual/experiments.md has the commands.

var app = WebApplication.Create(args);
app.MapGet("/", () => "hello from user mode\n");
app.Run("http://127.0.0.1:5000");
