// Three classic experiments with .NET. docs/manual/experiments.md has the commands.

switch (args.FirstOrDefault())
{
    case "read":
        Console.WriteLine($"read {File.ReadAllText("catalog.json").Length} characters");
        break;
    case "append":
        for (int i = 0; i < 1000; i++) File.AppendAllText("log.txt", Line(i));
        break;
    case "stream":
        using (var log = new StreamWriter("log.txt"))
            for (int i = 0; i < 1000; i++) log.Write(Line(i));
        break;
    case "null":
        // There is no test for null here. The load faults, and the runtime turns the signal into an exception.
        try { Console.WriteLine(args.ElementAtOrDefault(1)!.Length); }
        catch (NullReferenceException) { Console.WriteLine("caught NullReferenceException"); }
        break;
    default:
        Console.Error.WriteLine("usage: classic read|append|stream|null");
        return 2;
}
return 0;

static string Line(int number) => $"2024-01-01T12:00:00Z INFO request {number:D4} took 0.0042 s.\n";
